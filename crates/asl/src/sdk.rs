//! What workflows see of the AWS SDK for Java, with which Step Functions calls every service.
//!
//! Optimized integrations use its version 1, and `aws-sdk` ones its version 2. Definitions select
//! from these results and match these causes, so whatever stands in for a service gives them too.

use std::fmt::Write;

use serde_json::{Map, Value, json};

/// A service's error response.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refusal<'a> {
    pub message: &'a str,
    pub status: u16,
    pub code: &'a str,
    pub request_id: Option<&'a str>,
    /// S3's second id.
    pub extended_request_id: Option<&'a str>,
    /// How often the request was sent, where AWS is known to say so.
    pub attempts: Option<u32>,
}

impl Refusal<'_> {
    /// The cause under an optimized integration, whose `client` is such as `AmazonSQS`.
    pub fn optimized_cause(&self, client: &str) -> String {
        let Self { message, status, code, .. } = self;
        let id = self.request_id.unwrap_or("null");
        format!(
            "{message} (Service: {client}; Status Code: {status}; Error Code: {code}; Request ID: {id}; Proxy: null)"
        )
    }

    /// The cause under an `aws-sdk` integration, whose `service` is such as `Sqs`.
    pub fn sdk_cause(&self, service: &str) -> String {
        let Self { message, status, .. } = self;
        let id = self.request_id.unwrap_or("null");
        let mut cause =
            format!("{message} (Service: {service}, Status Code: {status}, Request ID: {id}");
        if let Some(id) = self.extended_request_id {
            let _ = write!(cause, ", Extended Request ID: {id}");
        }
        cause.push(')');
        if let Some(attempts) = self.attempts {
            let _ = write!(cause, " (SDK Attempt Count: {attempts})");
        }
        cause
    }
}

/// Adds `SdkHttpMetadata` and `SdkResponseMetadata` to the result of an optimized integration.
/// `headers` has each header's name with the list of its values.
pub fn add_metadata(
    result: &mut Value,
    status: u16,
    request_id: Option<&str>,
    headers: Map<String, Value>,
) {
    let Value::Object(fields) = result else { return };
    let first: Map<_, _> =
        headers.iter().map(|(name, values)| (name.clone(), values[0].clone())).collect();
    let http = json!({"AllHttpHeaders": headers, "HttpHeaders": first, "HttpStatusCode": status});
    fields.insert("SdkHttpMetadata".to_owned(), http);
    fields.insert("SdkResponseMetadata".to_owned(), json!({"RequestId": request_id}));
    fields.sort_keys();
}

/// Whether an action of AWS's, such as `getItem` or `ListExecutions`, changes nothing. Such a call
/// may be repeated after a crash, and made with a key that may only read.
pub fn only_reads(action: &str) -> bool {
    const VERBS: [&str; 8] =
        ["batchGet", "describe", "get", "head", "list", "query", "scan", "validate"];
    let starts_with = |verb: &&str| {
        action.split_at_checked(verb.len()).is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(verb) && !rest.starts_with(char::is_lowercase)
        })
    };
    // That one hands a task to its caller, and to nobody else.
    VERBS.iter().any(starts_with) && !action.eq_ignore_ascii_case("getActivityTask")
}

/// Removes null fields at any depth, since AWS leaves out what it does not have.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_verbs_count_as_reads() {
        for action in ["getItem", "scan", "listObjectsV2", "GetExecutionHistory"] {
            assert!(only_reads(action), "{action}");
        }
        for action in ["putItem", "listen", "receiveMessage", "GetActivityTask", "TestState", "é"]
        {
            assert!(!only_reads(action), "{action}");
        }
    }
}
