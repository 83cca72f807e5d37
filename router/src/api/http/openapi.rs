//! The OpenAPI 3.1 description, which is made beside the routes, from the types that their handlers read and write.

use std::collections::BTreeMap;

use axum::http::{Method, StatusCode};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::events::EventJson;
use super::problem_json::ProblemJson;
use super::schemas::{File, Id, Slug};
use crate::api::auth::Role;
use crate::api::problem::Code;
use crate::api::session::COOKIE_NAME;

const JSON: &str = "application/json";

/// A field that may be left out of a request is always in an answer, so each direction has its own schemas.
pub struct Spec {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
    paths: Map<String, Value>,
}

/// The description of one call.
pub struct Operation<'a> {
    spec: &'a mut Spec,
    method: String,
    path: &'static str,
}

impl Spec {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        let (requests, answers) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
        Self { requests, answers, paths: Map::new() }
    }

    pub fn add(&mut self, method: &Method, path: &'static str, role: Role, id: &str, summary: &str) -> Operation<'_> {
        let (security, who) = match role {
            Role::Anyone => (json!([{}, {"bearer": []}]), "For anyone."),
            Role::Buyer => (json!([{"bearer": []}, {"session": []}]), "For a buyer, or either key."),
            Role::Server => (json!([{"bearer": []}]), "For either key."),
            Role::Admin => (json!([{"bearer": []}]), "For the admin key."),
        };
        let tag = path.split('/').nth(2).unwrap_or("health");
        let operation = json!({
            "operationId": id, "summary": summary, "description": who, "tags": [tag], "security": security, "parameters": [],
        });
        let method = method.as_str().to_lowercase();
        self.paths.entry(path).or_insert(json!({}))[&method] = operation;
        let is_change = method != "get";
        let mut operation = Operation { spec: self, method, path };
        if let Some((_, variable)) = path.split_once('{') {
            let is_order = path.starts_with("/v1/orders");
            let schema = if is_order { Id::json_schema } else { Slug::json_schema }(&mut operation.spec.requests);
            let name = variable.split('}').next();
            operation.add_parameter(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        }
        operation
            .refuses(&[
                Code::InvalidRequest,
                Code::Unauthenticated,
                Code::RateLimited,
                Code::Unavailable,
                Code::Overloaded,
            ])
            .refuses(if role == Role::Anyone { &[] } else { &[Code::Forbidden] })
            .refuses(if is_change { &[Code::TooLarge, Code::OutcomeUnknown] } else { &[] })
    }

    pub fn finish(mut self) -> Value {
        let header = |name| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}});
        let event = json!({"post": {
            "operationId": "receiveEvent",
            "summary": "An event, signed as Standard Webhooks says",
            "parameters": (["webhook-id", "webhook-timestamp", "webhook-signature"].map(header)),
            "requestBody": {"required": true, "content": {JSON: {"schema": self.answers.subschema_for::<EventJson>()}}},
            "responses": {"2XX": {"description": "It is stored. After any other answer it is sent again."}},
        }});
        let schemas: BTreeMap<_, _> =
            self.answers.take_definitions(true).into_iter().chain(self.requests.take_definitions(true)).collect();
        let bearer = json!({"type": "http", "scheme": "bearer", "description": "The admin key, the server key, or a buyer token."});
        let session = json!({
            "type": "apiKey", "in": "cookie", "name": COOKIE_NAME,
            "description": "An account's session. It counts only with the header `Stockade-Session`.",
        });
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Stockade",
                "version": proto::version::VERSION,
                "description": "Sells a small stock to a large crowd. In a body, null means the same as leaving the field out.",
            },
            "paths": self.paths,
            "webhooks": {"event": event},
            "components": {"schemas": schemas, "securitySchemes": {"bearer": bearer, "session": session}},
        })
    }
}

impl Operation<'_> {
    fn json(&mut self) -> &mut Value {
        &mut self.spec.paths[self.path][&self.method]
    }

    fn add_parameter(&mut self, parameter: Value) {
        self.json()["parameters"].as_array_mut().expect("it begins as a list").push(parameter);
    }

    pub fn header<T: JsonSchema>(mut self, name: &str, is_required: bool, meaning: &str) -> Self {
        let schema = T::json_schema(&mut self.spec.requests);
        self.add_parameter(
            json!({"name": name, "in": "header", "required": is_required, "description": meaning, "schema": schema}),
        );
        self
    }

    pub fn query<T: JsonSchema>(mut self) -> Self {
        let fields = T::json_schema(&mut self.spec.requests).to_value()["properties"].take();
        for (name, schema) in fields.as_object().into_iter().flatten() {
            // A query has no null.
            let mut schema = schema.clone();
            if schema["type"].is_array() {
                schema["type"] = schema["type"][0].take();
            }
            if let Some(names) = schema.get_mut("enum").and_then(Value::as_array_mut) {
                names.retain(|name| !name.is_null());
            }
            self.add_parameter(json!({"name": name, "in": "query", "schema": schema}));
        }
        self
    }

    /// Of those that [`Self::query`] has added.
    pub fn without_parameter(mut self, name: &str) -> Self {
        self.json()["parameters"].as_array_mut().expect("it begins as a list").retain(|known| known["name"] != name);
        self
    }

    fn body<T: JsonSchema>(mut self, kind: &str, required: bool) -> Self {
        let schema = self.spec.requests.subschema_for::<T>();
        self.json()["requestBody"] = json!({"required": required, "content": {kind: {"schema": schema}}});
        self
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        self.body::<T>(JSON, true)
    }

    pub fn may_take<T: JsonSchema>(self) -> Self {
        self.body::<T>(JSON, false)
    }

    pub fn takes_file(self) -> Self {
        self.body::<File>("application/octet-stream", true)
    }

    pub fn answers(mut self, status: u16, meaning: &str) -> Self {
        self.json()["responses"][status.to_string()]["description"] = meaning.into();
        self
    }

    fn content(mut self, status: u16, kind: &str, schema: Schema) -> Self {
        self.json()["responses"][status.to_string()]["content"][kind]["schema"] = schema.into();
        self
    }

    pub fn gives<T: JsonSchema>(self, status: u16, meaning: &str) -> Self {
        let schema = self.spec.answers.subschema_for::<T>();
        self.answers(status, meaning).content(status, JSON, schema)
    }

    /// For an answer that is meant to be sent back.
    pub fn gives_request<T: JsonSchema>(self, meaning: &str) -> Self {
        let schema = self.spec.requests.subschema_for::<T>();
        self.answers(200, meaning).content(200, JSON, schema)
    }

    pub fn gives_text(self, kind: &str, meaning: &str) -> Self {
        let schema = self.spec.answers.subschema_for::<String>();
        self.answers(200, meaning).content(200, kind, schema)
    }

    pub fn refuses(mut self, codes: &[Code]) -> Self {
        const PROBLEM: &str = "application/problem+json";
        for code in codes {
            let (status, schema) = (code.status(), self.spec.answers.subschema_for::<ProblemJson>());
            self = self.content(status.as_u16(), PROBLEM, schema);
            let answer = &mut self.json()["responses"][status.as_str()];
            let example = json!({"title": status.canonical_reason(), "status": status.as_u16(), "code": code.name(), "detail": "…"});
            let examples = &mut answer["content"][PROBLEM]["examples"];
            examples[code.name()] = json!({"value": example});
            let names: Vec<_> =
                examples.as_object().into_iter().flatten().map(|(name, _)| format!("`{name}`")).collect();
            answer["description"] = names.join(", ").into();
            if code.retry_after_seconds().is_some() {
                answer["headers"]["Retry-After"] = json!({"schema": {"type": "integer"}});
            }
            if status == StatusCode::GATEWAY_TIMEOUT {
                answer["headers"]["Idempotency-Key"] =
                    json!({"description": "The key to repeat a new order with.", "schema": {"type": "string"}});
            }
        }
        self
    }
}
