//! The OpenAPI document, made from the routes and from the types that they read and write.

mod route;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use schemars::generate::SchemaSettings;
use schemars::transform::{ReplaceBoolSchemas, RestrictFormats};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub(super) use self::route::{Param, Route};
use super::openai;
use super::reply::ProblemInfo;
use crate::service::CODES;

pub(super) const JSON: &str = "application/json";
const SCHEMAS: &str = "/components/schemas";

/// Some clients refuse `true` as a schema, and some a format such as `uint64`.
fn plain_settings() -> SchemaSettings {
    let (mut booleans, mut formats) = (ReplaceBoolSchemas::default(), RestrictFormats::default());
    (booleans.skip_additional_properties, formats.infer_from_meta_schema) = (true, false);
    formats.allowed_formats.extend(["int32", "int64", "double"].map(Into::into));
    SchemaSettings::draft2020_12().with_transform(booleans).with_transform(formats)
}

/// The schema of a type, whole in itself, as it is read or as it is written.
pub(super) fn schema_of<T: JsonSchema>(is_written: bool) -> Value {
    let settings = plain_settings().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let settings = if is_written { settings.for_serialize() } else { settings };
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// What is said of one route.
pub(super) struct Operation<'a> {
    json: Value,
    /// The statuses of its errors.
    errors: BTreeSet<u16>,
    is_post: bool,
    /// Bodies that errors have here besides problems: by status, a media type and a schema.
    other_errors: Vec<(u16, &'static str, Value)>,
    replies: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    pub(super) fn needs_key(&mut self) -> &mut Self {
        self.json["security"] = json!([{ "key": [] }]);
        self.fails(&[400, 401, 404, 422, 429, 503])
    }

    pub(super) fn fails(&mut self, statuses: &[u16]) -> &mut Self {
        self.errors.extend(statuses);
        self
    }

    pub(super) fn also_fails_as(&mut self, statuses: &[u16], media: &'static str, schema: &Value) -> &mut Self {
        self.other_errors.extend(statuses.iter().map(|&status| (status, media, schema.clone())));
        self
    }

    /// `place` is `query`, `path` or `header`.
    pub(super) fn param(&mut self, place: &str, (name, kind, about): (&str, &str, &str)) -> &mut Self {
        let param = json!({
            "name": name, "in": place, "required": place == "path", "description": about, "schema": { "type": kind },
        });
        self.json["parameters"].as_array_mut().into_iter().for_each(|all| all.push(param.clone()));
        self
    }

    /// Makes the last parameter one that must be given.
    pub(super) fn requires_it(&mut self) {
        let last = self.json["parameters"].as_array_mut().and_then(|all| all.last_mut());
        last.into_iter().for_each(|param| param["required"] = true.into());
    }

    pub(super) fn takes<T: JsonSchema>(&mut self) -> &mut Self {
        if self.is_post {
            self.param(
                "header",
                ("Idempotency-Key", "string", "A repeat under this key, within 24 hours, applies once."),
            );
        }
        self.takes_as(JSON, schema_of::<T>(false))
    }

    pub(super) fn takes_as(&mut self, media: &str, schema: Value) -> &mut Self {
        self.json["requestBody"]["required"] = schema.get("required").is_some().into();
        self.json["requestBody"]["content"][media]["schema"] = schema;
        self.fails(&[408, 413])
    }

    pub(super) fn gives<T: JsonSchema>(&mut self, status: u16) -> &mut Self {
        let schema = self.replies.subschema_for::<T>().to_value();
        self.gives_as(status, JSON, schema)
    }

    pub(super) fn gives_as(&mut self, status: u16, media: &str, schema: Value) -> &mut Self {
        self.gives_nothing(status).json["responses"][status.to_string()]["content"][media]["schema"] = schema;
        self
    }

    pub(super) fn gives_text(&mut self, media: &str, about: &str) -> &mut Self {
        self.gives_as(200, media, json!({ "type": "string", "description": about }))
    }

    pub(super) fn gives_nothing(&mut self, status: u16) -> &mut Self {
        let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        self.json["responses"][status.to_string()]["description"] = reason.into();
        self
    }

    pub(super) fn accepts(&mut self) -> &mut Self {
        self.gives_nothing(202)
    }
}

/// What a variable part of a path is.
fn about(segment: &str) -> (&'static str, &'static str) {
    match segment {
        "version" => ("integer", "The number of a version."),
        "network" => ("string", "A network's id."),
        "community" => ("string", "A community's id."),
        "room" => ("string", "A room's id."),
        "path" => ("string", "A room's path: network/community/room."),
        "person" => ("string", "An end user's name, or a key's id."),
        "token" => ("string", "Its secret."),
        "name" => ("string", "Its name."),
        _ => ("string", "Its id."),
    }
}

/// The response of one status, which lists its codes.
fn error(status: u16, is_openais: bool, replies: &mut SchemaGenerator) -> Value {
    let shown = |it: u16| if is_openais { openai::status_for(it) } else { it };
    let codes = CODES.iter().filter(|it| shown(it.0) == status);
    let mut description: String = codes.map(|(_, code, meaning)| format!("- `{code}`: {meaning}\n")).collect();
    let (media, schema) = if is_openais {
        description += openai::OWN_CODES;
        (JSON, replies.subschema_for::<openai::ErrorReply>())
    } else {
        ("application/problem+json", replies.subschema_for::<ProblemInfo<'_>>())
    };
    let mut response = json!({ "description": description, "content": { media: { "schema": schema } } });
    if matches!(status, 429 | 502 | 503) {
        let header =
            json!({ "description": "The seconds to wait, if that is known.", "schema": { "type": "integer" } });
        response["headers"]["Retry-After"] = header;
    }
    if is_openais {
        let header = json!({ "description": "Whether to send it again.", "schema": { "enum": ["true", "false"] } });
        response["headers"][openai::SHOULD_RETRY.as_str()] = header;
    }
    response
}

fn document(routes: Vec<Route>) -> Value {
    let settings = plain_settings().for_serialize().with(|it| it.definitions_path = SCHEMAS.into());
    let (mut replies, mut paths, mut errors) = (settings.into_generator(), json!({}), Map::new());
    for Route { path, method, id, summary, describe, .. } in routes {
        let (path, is_openais) = (path.replace("{*", "{"), openai::serves(path));
        let tag = path.split('/').find(|it| !matches!(*it, "" | "v1" | "api")).unwrap_or_default();
        let json = json!({ "operationId": id, "summary": summary, "tags": [tag], "security": [], "parameters": [] });
        let mut it = Operation {
            json,
            errors: [400, 403, 500].into(),
            is_post: method == "POST",
            other_errors: Vec::new(),
            replies: &mut replies,
        };
        for name in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
            it.param("path", (name, about(name).0, about(name).1));
        }
        describe.iter().for_each(|describe| describe(&mut it));
        let Operation { mut json, errors: mut statuses, other_errors, .. } = it;
        statuses.extend((method != "GET").then_some(409));
        for status in statuses {
            let (status, prefix) = if is_openais { (openai::status_for(status), "OpenAi") } else { (status, "") };
            let name = format!("{prefix}Error{status}");
            json["responses"][status.to_string()] = json!({ "$ref": format!("#/components/responses/{name}") });
            errors.entry(name).or_insert_with(|| error(status, is_openais, &mut replies));
        }
        for (status, media, schema) in other_errors {
            let mut response = error(status, is_openais, &mut replies);
            response["content"][media]["schema"] = schema;
            json["responses"][status.to_string()] = response;
        }
        paths[path][method.to_lowercase()] = json;
    }
    errors.insert("Error405".into(), error(405, false, &mut replies));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Wardroom",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Any node answers any route. Replies may gain fields, and errors may gain codes. A method that a \
                            path does not take gets a 405.",
        },
        "servers": [{ "url": "/" }],
        "paths": paths,
        "components": {
            "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
            "responses": errors,
            "schemas": replies.take_definitions(true),
        },
    })
}

pub(super) async fn serve() -> Response {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document(super::routes::all()).to_string());
    ([(CONTENT_TYPE, JSON)], DOCUMENT.as_str()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::routes;

    #[test]
    fn every_route_has_its_own_id_and_a_reply_and_every_code_is_told() {
        let (routes, document) = (routes::all(), document(routes::all()));
        assert_eq!(routes.iter().map(|route| route.id).collect::<BTreeSet<_>>().len(), routes.len());
        for route in routes {
            let responses = &document["paths"][route.path.replace("{*", "{")][route.method.to_lowercase()]["responses"];
            assert!(responses.as_object().unwrap().keys().any(|status| status.starts_with(['1', '2'])), "{}", route.id);
        }
        for (status, code, _) in CODES {
            let told = document["components"]["responses"][format!("Error{status}")]["description"].as_str();
            assert!(told.is_some_and(|told| told.contains(code)), "{code}");
        }
    }
}
