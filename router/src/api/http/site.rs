//! The storefront and the console: the files of `web/site`, as they are.

use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::Response;
use flate2::Compression;
use foldhash::HashMap;
use rust_embed::Embed;

use super::Page;

/// Only a sale's pictures may come from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: https:; \
                      connect-src 'self'; worker-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "../web/site"]
struct Files;

pub struct Site {
    files: HashMap<String, (Page, HeaderMap)>,
    pub is_demo: bool,
}

impl Site {
    pub fn new(is_demo: bool) -> Self {
        let file = |name: &str| {
            let file = Files::get(name)?;
            let kind = match file.metadata.mimetype() {
                text if text.starts_with("text/") => format!("{text}; charset=utf-8"),
                other => other.into(),
            };
            let fixed = [
                (CACHE_CONTROL, "public, max-age=60"),
                (VARY, "accept-encoding"),
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            ];
            let mut headers = HeaderMap::from_iter(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
            headers.insert(CONTENT_TYPE, kind.try_into().ok()?);
            let path = if name == "index.html" { "" } else { name.trim_end_matches(".html") };
            Some((format!("/{path}"), (Page::new(file.data.into(), ""), headers)))
        };
        let names = Files::iter().filter(|name| is_demo || !name.starts_with("dev/"));
        Self { files: names.filter_map(|name| file(&name)).collect(), is_demo }
    }

    pub fn reply_to(&self, request: &Request) -> Option<Response> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let (page, headers) = is_read.then(|| self.files.get(request.uri().path()))??;
        let mut response = page.reply_with(request.headers(), headers.clone(), Compression::best());
        if request.method() == Method::HEAD {
            *response.body_mut() = axum::body::Body::empty();
        }
        Some(response)
    }
}
