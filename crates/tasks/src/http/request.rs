//! An HTTP Task's parameters, and the request that they describe.

use dandori_asl::as_text;
use http::Method;
use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RANGE};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

const METHODS: [Method; 7] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::DELETE,
    Method::PATCH,
    Method::OPTIONS,
    Method::HEAD,
];

/// What AWS does not let a definition set; `content-length` would also misframe the request.
const RESERVED_HEADERS: &str = "a-im accept-charset accept-datetime accept-encoding authorization \
    cache-control connection content-encoding content-length content-md5 date expect forwarded from \
    host http2-settings if-match if-modified-since if-none-match if-range if-unmodified-since \
    max-forwards origin pragma proxy-authorization referer server te trailer transfer-encoding \
    upgrade via warning";
const RESERVED_PREFIXES: [&str; 3] = ["x-forwarded-", "x-amz-", "x-amzn-"];

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Parameters {
    pub api_endpoint: Url,
    method: String,
    #[serde(alias = "InvocationConfig")]
    authentication: Authentication,
    #[serde(default)]
    headers: Map<String, Value>,
    query_parameters: Option<Value>,
    request_body: Option<Value>,
    #[serde(default)]
    transform: Transform,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Authentication {
    connection_arn: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
struct Transform {
    request_body_encoding: Encoding,
    request_encoding_options: EncodingOptions,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Encoding {
    #[default]
    None,
    UrlEncoded,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
struct EncodingOptions {
    array_format: ArrayFormat,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum ArrayFormat {
    #[default]
    Indices,
    Repeat,
    Commas,
    Brackets,
}

/// What a connection adds to each request. It replaces the task's own values of the same name.
#[derive(Default)]
pub(super) struct Additions {
    pub headers: HeaderMap,
    pub query: Vec<(String, String)>,
    pub body: Vec<(String, String)>,
}

impl Parameters {
    /// The `NAME` of `arn:…:connection/NAME/ID`, or a bare name.
    pub fn connection(&self) -> &str {
        let arn = &self.authentication.connection_arn;
        arn.split('/').nth(1).unwrap_or(arn)
    }

    pub fn into_request(
        self,
        additions: &Additions,
        payload_bytes: usize,
    ) -> Result<reqwest::Request, String> {
        let method = METHODS.into_iter().find(|method| method.as_str() == self.method);
        let method = method.ok_or_else(|| format!("Method must be one of {METHODS:?}"))?;
        let url = with_query(self.api_endpoint, self.query_parameters, &additions.query)?;
        let mut request = reqwest::Request::new(method, url);
        *request.headers_mut() = headers(&self.headers)?;
        request.headers_mut().extend(additions.headers.clone());
        // AWS sets this whatever the task says. It asks for one byte more than a result can hold,
        // so a response that was cut short fails as too large.
        let (_, range) = header("range", &format!("bytes=0-{payload_bytes}"))?;
        request.headers_mut().insert(RANGE, range);

        let Some(body) = merge(self.request_body, &additions.body)? else { return Ok(request) };
        let is_form = self.transform.request_body_encoding == Encoding::UrlEncoded;
        let text = match &body {
            Value::Object(fields) if is_form => {
                url_encode(flatten(fields, self.transform.request_encoding_options.array_format))
            }
            body => as_text(body),
        };
        let content_type = match is_form {
            true => "application/x-www-form-urlencoded",
            false => "application/json; charset=UTF-8",
        };
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        *request.body_mut() = Some(text.into());
        Ok(request)
    }
}

fn with_query(
    mut url: Url,
    query: Option<Value>,
    added: &[(String, String)],
) -> Result<Url, String> {
    let given = match query {
        None if added.is_empty() => return Ok(url),
        None => Vec::new(),
        Some(Value::Object(fields)) => flatten(&fields, ArrayFormat::Repeat),
        Some(Value::String(text)) => form_urlencoded::parse(text.as_bytes()).into_owned().collect(),
        Some(_) => return Err("QueryParameters must be an object or a string".to_owned()),
    };
    let mut pairs: Vec<_> = url.query_pairs().into_owned().chain(given).collect();
    pairs.retain(|(name, _)| added.iter().all(|(taken, _)| taken != name));
    pairs.extend_from_slice(added);
    if !pairs.is_empty() {
        url.set_query(Some(&url_encode(pairs)));
    }
    Ok(url)
}

/// A space is `%20`, as on AWS: not every server reads `+` as one.
fn url_encode(pairs: Vec<(String, String)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().replace('+', "%20")
}

fn headers(given: &Map<String, Value>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in flatten(given, ArrayFormat::Repeat) {
        let (name, value) = header(&name, &value)?;
        if RESERVED_HEADERS.split(' ').any(|reserved| name == reserved)
            || RESERVED_PREFIXES.iter().any(|prefix| name.as_str().starts_with(prefix))
        {
            return Err(format!("the header '{name}' is not allowed in Headers"));
        }
        headers.try_append(name, value).map_err(|_| "there are too many headers")?;
    }
    Ok(headers)
}

/// Checks a header, without quoting a value that may be secret.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let header = name.parse().ok().zip(value.parse().ok());
    header.ok_or_else(|| format!("the header {name:?} has a character that HTTP does not allow"))
}

fn merge(body: Option<Value>, added: &[(String, String)]) -> Result<Option<Value>, String> {
    if added.is_empty() {
        return Ok(body);
    }
    let Value::Object(mut fields) = body.unwrap_or_else(|| Map::new().into()) else {
        return Err("RequestBody must be an object, since the connection adds to it".to_owned());
    };
    fields.extend(added.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
    Ok(Some(fields.into()))
}

/// Spells nested values as forms do: `a[b]=1`.
fn flatten(fields: &Map<String, Value>, arrays: ArrayFormat) -> Vec<(String, String)> {
    fn add(name: String, value: &Value, arrays: ArrayFormat, pairs: &mut Vec<(String, String)>) {
        match (value, arrays) {
            (Value::Object(fields), _) => {
                for (key, value) in fields {
                    add(format!("{name}[{key}]"), value, arrays, pairs);
                }
            }
            (Value::Array(items), ArrayFormat::Commas) => {
                pairs.push((name, items.iter().map(as_text).collect::<Vec<_>>().join(",")));
            }
            (Value::Array(items), _) => {
                for (index, item) in items.iter().enumerate() {
                    let name = match arrays {
                        ArrayFormat::Indices => format!("{name}[{index}]"),
                        ArrayFormat::Brackets => format!("{name}[]"),
                        ArrayFormat::Repeat | ArrayFormat::Commas => name.clone(),
                    };
                    add(name, item, arrays, pairs);
                }
            }
            (Value::Null, _) => pairs.push((name, String::new())),
            (scalar, _) => pairs.push((name, as_text(scalar))),
        }
    }
    let mut pairs = Vec::new();
    for (name, value) in fields {
        add(name.clone(), value, arrays, &mut pairs);
    }
    pairs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn forms_spell_arrays_in_each_format() {
        let body = json!({"tags": ["a", 2], "meta": {"id": "x y"}});
        for (format, expected) in [
            (ArrayFormat::Indices, "tags[0]=a tags[1]=2 meta[id]=x y"),
            (ArrayFormat::Repeat, "tags=a tags=2 meta[id]=x y"),
            (ArrayFormat::Commas, "tags=a,2 meta[id]=x y"),
            (ArrayFormat::Brackets, "tags[]=a tags[]=2 meta[id]=x y"),
        ] {
            let pairs = flatten(body.as_object().unwrap(), format);
            let pairs: Vec<_> =
                pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!(pairs.join(" "), expected);
        }
    }
}
