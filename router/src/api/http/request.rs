//! Reading the parts of a request, with a problem for whatever is wrong with them.

use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use ledger::Text;
use ledger::input::{Invalid, check_sale_id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::json::Object;
use super::schemas::PageSize;
use crate::api::body::{ORDER_BODY, read_body};
use crate::api::problem::{Code, Problem};

/// For a call that takes no fields or no parameters.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// The one variable part of the path.
pub struct Named(pub Text);

impl Named {
    pub fn sale(&self) -> Result<&str, Invalid> {
        check_sale_id(&self.0).map(|()| self.0.as_str())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let params = RawPathParams::from_request_parts(parts, state).await.ok();
        let name = params.and_then(|params| params.iter().next().map(|(_, value)| Self(value.into())));
        name.ok_or_else(|| Problem::new(Code::InvalidRequest, "the id in the path is not UTF-8"))
    }
}

/// Of a call that takes a small body and no parameters.
pub async fn fields_of<T: DeserializeOwned>(request: Request) -> Result<T, Problem> {
    check_no_query(request.uri())?;
    parse_body(&read_body(request.into_body(), ORDER_BODY).await?)
}

/// The parameters of a list that is in the order of its ids.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageQuery {
    #[schemars(with = "Option<PageSize>")]
    pub limit: Option<u64>,
    /// The `next` of the page before.
    pub after: Option<Text>,
}

/// An empty body is an object with no fields.
pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let error = match serde_json::from_slice(body) {
        Ok(Object(value)) => return Ok(value),
        Err(error) => error,
    };
    // Tracking the path slows reading down, so it is done only to explain a failure.
    let tracked = serde_path_to_error::deserialize::<_, Object<T>>(&mut serde_json::Deserializer::from_slice(body));
    let field = tracked.err().filter(|error| error.path().iter().len() > 0).map(|error| error.path().to_string());
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Err(match (error.classify(), field) {
        (Category::Data, Some(field)) if cause.starts_with("must ") || cause.starts_with("is ") => {
            Invalid::new(field, cause).into()
        }
        (Category::Data, Some(field)) => Invalid::new(field, format_args!("is wrong: {cause}")).into(),
        (Category::Data, None) => Problem::new(Code::InvalidRequest, format!("the body is wrong: {cause}")),
        (_, Some(field)) if field != "?" => {
            Problem::new(Code::InvalidRequest, format!("the body is not JSON, near `{field}`: {error}"))
        }
        _ => Problem::new(Code::InvalidRequest, format!("the body is not JSON: {error}")),
    })
}

pub fn parse_query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Problem::new(Code::InvalidRequest, format!("the query string is wrong: {cause}"))
    })
}

/// A call that changes something must not ignore a parameter, which may be a `dry_run`.
pub fn check_no_query(uri: &Uri) -> Result<(), Problem> {
    uri.query().map_or(Ok(()), |_| parse_query(uri).map(|Nothing {}| ()))
}
