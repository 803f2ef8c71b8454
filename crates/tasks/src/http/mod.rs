//! The HTTP Task, `arn:aws:states:::http:invoke`, with connections from the configuration file.

mod config;
mod connection;
mod hosts;
mod oauth;
mod request;
mod trace;

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use dandori_asl::Failure;
use dandori_engine::{CallLog, Reply, Slots, Task, Tasks};
use dandori_interpreter::Limits;
use reqwest::Response;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::config::{Auth, ConnectionConfig};
use self::connection::Connection;
pub use self::request::header;
use self::request::{Additions, Parameters};
use crate::{ConfigError, bounded_failure};

/// Requests in flight on one connection; more stay queued.
const MAX_IN_FLIGHT: usize = 256;
/// The most that is read of a response. The execution's own limit may be lower.
const MAX_BODY_BYTES: usize = Limits::RELAXED.payload_bytes;
/// AWS refuses a response of these types, even one that holds text.
const BINARY_TYPES: [&str; 4] = ["application/octet-stream", "audio/", "image/", "video/"];
const SOCKET_ERROR: &str = "States.Http.Socket";

/// Members of TestState's `inspectionData`.
type Notes = Map<String, Value>;

/// The configured connections.
pub struct Connections {
    by_name: HashMap<String, Connection>,
    payload_bytes: usize,
}

impl Connections {
    /// Checks the configuration and reads its secrets.
    pub fn new(
        configs: &BTreeMap<String, ConnectionConfig>,
        payload_bytes: usize,
    ) -> Result<Self, ConfigError> {
        let connections = configs.iter().map(|(name, config)| match Connection::new(config) {
            Ok(connection) => Ok((name.clone(), connection)),
            Err(problem) => Err(ConfigError::new(format!("[connections.{name}]"), problem)),
        });
        Ok(Self { by_name: connections.collect::<Result<_, _>>()?, payload_bytes })
    }

    async fn invoke(&self, task: &Task, mut notes: Option<&mut Notes>) -> Result<Reply, Failure> {
        let invalid = |problem: String| {
            let cause = format!("The HTTP Task '{}' is not valid: {problem}", task.call.state);
            bounded_failure("States.Runtime", &cause)
        };
        let mut parameters = Parameters::deserialize(task.call.parameters.value())
            .map_err(|error| invalid(error.to_string()))?;
        let name = parameters.connection();
        let connection = self.by_name.get(name).ok_or_else(|| {
            let cause = format!("The configuration file has no [connections.{name}]");
            bounded_failure("Events.ConnectionResource.ResourceNotFound", &cause)
        })?;
        if connection.url.is_none() && !connection.hosts.allow(&parameters.api_endpoint) {
            let origin = parameters.api_endpoint.origin().ascii_serialization();
            let cause = format!("{origin} is not among the `hosts` of [connections.{name}]");
            return Err(bounded_failure("States.Http.AccessDenied", &cause));
        }
        if let Some(notes) = &mut notes {
            // What the connection adds is secret, and no policy says who may see it.
            let shown = parameters
                .clone()
                .into_request(&Additions::default(), self.payload_bytes)
                .map_err(invalid)?;
            notes.insert("request".into(), trace::request(&shown));
        }
        if let Some(url) = &connection.url {
            parameters.api_endpoint = url.clone();
        }
        let request =
            parameters.into_request(&connection.additions, self.payload_bytes).map_err(invalid)?;
        let mut mask = connection.mask();
        let outcome = match connection.send(request, &mut mask).await {
            Ok(response) => result(response, notes.as_deref_mut()).await,
            Err(failure) => Err(failure),
        };
        if let Some(response) = notes.and_then(|notes| notes.get_mut("response")) {
            mask.hide_in(response);
        }
        let result = outcome.map_err(|failure| mask.failure(failure))?;
        Ok(Reply::Returned(mask.result(result.into())))
    }
}

#[async_trait]
impl Tasks for Connections {
    fn is_repeatable(&self, task: &Task) -> bool {
        matches!(task.call.parameters.value()["Method"].as_str(), Some("GET" | "HEAD" | "OPTIONS"))
    }

    fn lost_error(&self, _task: &Task) -> String {
        SOCKET_ERROR.to_owned()
    }

    fn slots(&self, task: &Task) -> Slots {
        let parameters = Parameters::deserialize(task.call.parameters.value()).ok();
        // A name that is not configured fails at once, and must not make a pool of its own.
        let name = parameters
            .as_ref()
            .map(Parameters::connection)
            .filter(|name| self.by_name.contains_key(*name));
        Slots { pool: format!("connection {}", name.unwrap_or_default()), limit: MAX_IN_FLIGHT }
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        self.invoke(task, None).await
    }

    async fn trace(&self, task: &Task, notes: &mut Notes) -> Result<Reply, Failure> {
        self.invoke(task, Some(notes)).await
    }
}

async fn result(mut response: Response, notes: Option<&mut Notes>) -> Result<Value, Failure> {
    let status = response.status();
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in response.headers() {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        headers.entry(name.to_string()).or_default().push(value);
    }
    let body = read_body(&mut response).await?;
    if let Some(notes) = notes {
        notes.insert("response".into(), trace::response(&response, &body));
    }
    if !status.is_success() {
        let error = format!("States.Http.StatusCode.{}", status.as_u16());
        return Err(bounded_failure(&error, &String::from_utf8_lossy(&body)));
    }
    let content_type = headers.get("content-type").map(|types| types.concat().to_ascii_lowercase());
    let content_type = content_type.unwrap_or_default();
    if BINARY_TYPES.iter().any(|binary| content_type.starts_with(binary)) {
        let cause = format!(
            "The HTTP response has the content type {content_type}, and a state needs text"
        );
        return Err(bounded_failure("States.Runtime", &cause));
    }
    let text = String::from_utf8(body).map_err(|_| {
        Failure::new("States.Runtime", "The HTTP response is not UTF-8 text, which a state needs")
    })?;
    let is_json = content_type.contains("json");
    let json = text.trim_start_matches('\u{feff}');
    let parsed = is_json.then(|| serde_json::from_str::<Value>(json).ok()).flatten();
    Ok(json!({
        "Headers": headers,
        "ResponseBody": parsed.unwrap_or(text.into()),
        "StatusCode": status.as_u16(),
        "StatusText": status.canonical_reason().unwrap_or_default(),
    }))
}

async fn read_body(response: &mut Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(socket_failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            let cause = format!("The HTTP response is larger than {MAX_BODY_BYTES} bytes");
            return Err(Failure::new("States.DataLimitExceeded", cause));
        }
    }
    Ok(body)
}

fn socket_failure(error: reqwest::Error) -> Failure {
    let name = if error.is_redirect() { "States.Http.AccessDenied" } else { SOCKET_ERROR };
    Failure::new(name, describe(error))
}

/// The error with all its causes, but not the URL, whose query may hold a connection's secret.
pub fn describe(error: reqwest::Error) -> String {
    dandori_storage::with_causes(&error.without_url())
}
