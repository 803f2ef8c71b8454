//! `apigateway:invoke`: a request to an API that API Gateway hosts.

use std::collections::BTreeMap;

use dandori_asl::as_text;
use dandori_asl::sdk::drop_nulls;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::address::{self, Destination};
use super::wire::{self, Request};
use super::{Aws, Error, headers, rules};
use crate::bounded_failure;

const SERVICE: &str = "apigateway";
const IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'?').add(b'#').add(b'\\');
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Headers that Step Functions does not let a definition set.
const RESERVED: [&str; 15] = [
    "authorization",
    "connection",
    "content-length",
    "content-md5",
    "expect",
    "host",
    "max-forwards",
    "proxy-authenticate",
    "server",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "via",
    "www-authenticate",
];
const RESERVED_PREFIXES: [&str; 2] = ["x-forwarded", "x-amz"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Invocation {
    api_endpoint: String,
    method: String,
    stage: Option<String>,
    #[serde(default)]
    path: String,
    #[serde(default)]
    headers: BTreeMap<String, Value>,
    #[serde(default)]
    query_parameters: BTreeMap<String, Value>,
    request_body: Option<Value>,
    #[serde(default)]
    auth_type: AuthType,
    #[serde(default)]
    allow_null_values: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum AuthType {
    #[default]
    NoAuth,
    IamRole,
    ResourcePolicy,
}

impl Aws {
    pub(super) async fn invoke_api(&self, parameters: &Value) -> Result<Value, Error> {
        let invocation = Invocation::deserialize(parameters)
            .map_err(|error| Error::Parameters(error.to_string()))?;
        let region = invocation.region().ok_or_else(|| {
            Error::Parameters(
                "ApiEndpoint must have the form API_ID.execute-api.REGION.amazonaws.com".to_owned(),
            )
        })?;
        let request = invocation.request().map_err(Error::Parameters)?;
        let custom = self.permit(SERVICE, "API Gateway").await?;
        let endpoint = custom.unwrap_or_else(|| format!("https://{}", invocation.api_endpoint));
        let destination = Destination {
            url: address::join(&endpoint, &invocation.path_and_query())?,
            signing_name: (invocation.auth_type != AuthType::NoAuth)
                .then(|| "execute-api".to_owned()),
            region: region.to_owned(),
        };
        let response = self.transmit(SERVICE, &request, &destination).await?;
        let response = self.read(SERVICE, response, self.shared.payload_bytes).await?;

        let (status, body) = (response.status(), response.body());
        if !status.is_success() {
            let name = format!("ApiGateway.{}", status.as_u16());
            return Err(Error::Failed(bounded_failure(&name, &String::from_utf8_lossy(body))));
        }
        Ok(json!({
            "Headers": headers::multi_valued(response.headers()),
            "ResponseBody": serde_json::from_slice(body).unwrap_or_else(|_| wire::blob(body.to_vec())),
            "StatusCode": status.as_u16(),
            "StatusText": status.canonical_reason(),
        }))
    }
}

impl Invocation {
    /// None unless the host is API Gateway's: a definition must not aim a signed request elsewhere.
    fn region(&self) -> Option<&str> {
        let [id, "execute-api", region, suffix] =
            self.api_endpoint.splitn(4, '.').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        // `s3-…` in place of a region would name somebody's bucket.
        let is_region = rules::is_host_label(region) && !region.starts_with("s3");
        (rules::is_host_label(id) && is_region && suffix == rules::dns_suffix(region))
            .then_some(region)
    }

    fn path_and_query(&self) -> String {
        let stage = self.stage.as_deref().filter(|stage| !matches!(*stage, "$default" | ""));
        let stage = stage.map(|stage| format!("/{stage}")).unwrap_or_default();
        let path = format!("{stage}/{}", self.path.trim_start_matches('/'));
        let encode = |text: &str| utf8_percent_encode(text, IN_QUERY).to_string();
        let query: Vec<_> = pairs(&self.query_parameters)
            .map(|(name, value)| encode(name) + "=" + &encode(&value))
            .collect();
        let mark = if query.is_empty() { "" } else { "?" };
        format!("{}{mark}{}", utf8_percent_encode(&path, IN_PATH), query.join("&"))
    }

    fn request(&self) -> Result<Request, String> {
        // With an endpoint override, the host is what tells an emulator which API is meant.
        let mut request = http::Request::builder()
            .method(self.method.as_str())
            .header("host", &self.api_endpoint);
        for (name, value) in pairs(&self.headers) {
            let lower = name.to_ascii_lowercase();
            if RESERVED.contains(&lower.as_str())
                || RESERVED_PREFIXES.iter().any(|it| lower.starts_with(it))
            {
                return Err(format!("The header '{name}' is not allowed"));
            }
            request = request.header(name, value);
        }
        let mut body = self.request_body.clone();
        if let Some(body) = &mut body {
            if !self.allow_null_values {
                drop_nulls(body);
            }
            if !self.headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
                request = request.header("content-type", "application/json");
            }
        }
        request
            .body(body.map(|body| body.to_string()).unwrap_or_default().into())
            .map_err(|error| error.to_string())
    }
}

/// Each name with each of its values, of which it has a list or just one.
fn pairs(fields: &BTreeMap<String, Value>) -> impl Iterator<Item = (&str, String)> {
    fields.iter().flat_map(|(name, values)| {
        let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
        values.iter().map(|value| (name.as_str(), as_text(value)))
    })
}
