//! `bedrock:invokeModel`, whose request and response are JSON, in the task itself or in S3.

use bytes::Bytes;
use dandori_asl::{Failure, as_text};
use dandori_storage::Location;
use serde_json::{Value, json};

use super::model::Action;
use super::names::Dialect;
use super::{Aws, Error, blocking, headers, wire};

/// Bedrock's limit on a request, which also bounds a response that goes to S3.
const MAX_BODY_BYTES: usize = 25_000_000;
const JSON: &str = "application/json";

impl Aws {
    pub(super) async fn invoke_model(
        &self,
        action: Action,
        parameters: &Value,
    ) -> Result<Value, Error> {
        let mut fields = parameters.as_object().cloned().unwrap_or_default();
        // Found first, so that no answer is paid for and then has nowhere to go.
        let output = match fields.shift_remove("Output") {
            Some(output) => Some(self.locate(&output).await?),
            None => None,
        };
        let body = match (fields.shift_remove("Body"), fields.shift_remove("Input")) {
            (Some(body), None) => as_text(&body).into(),
            (None, Some(input)) => {
                let input = self.locate(&input).await?;
                blocking(move || read(&input)).await?
            }
            _ => return Err(Error::Parameters("Give either 'Body' or 'Input'".to_owned())),
        };
        for header in ["Accept", "ContentType"] {
            fields.entry(header).or_insert_with(|| JSON.into());
        }

        let parameters = Value::from(fields);
        let request = wire::encode(action, Dialect::Optimized, &parameters, Some(body))?;
        let response = self.send(action, &parameters, &request).await?;
        let limit = if output.is_some() { MAX_BODY_BYTES } else { self.shared.payload_bytes };
        let (head, body) = self.read(&action.model.service, response, limit).await?.into_parts();
        let body = match output {
            Some(output) => {
                let uri = output.to_string();
                blocking(move || output.put(body).map_err(inaccessible)).await?;
                uri.into()
            }
            None => serde_json::from_slice(&body).unwrap_or_else(|_| wire::blob(body.into())),
        };
        Ok(json!({"Body": body, "ContentType": headers::text(&head.headers, "content-type")}))
    }

    /// The object that `Input` or `Output` names.
    async fn locate(&self, field: &Value) -> Result<Location, Error> {
        let parts =
            field["S3Uri"].as_str().and_then(|uri| uri.strip_prefix("s3://")?.split_once('/'));
        let (bucket, key) = parts.filter(|(_, key)| !key.is_empty()).ok_or_else(|| {
            Error::Parameters("The field 'S3Uri' must have the form s3://BUCKET/KEY".to_owned())
        })?;
        if self.stores.folder(bucket).is_none() {
            self.permit("s3", "S3").await?;
        }
        Ok(self.stores.object(bucket, key))
    }
}

fn read(input: &Location) -> Result<Bytes, Error> {
    if input.stat().map_err(inaccessible)?.size > MAX_BODY_BYTES as u64 {
        return Err(inaccessible(format!("{input} is larger than {MAX_BODY_BYTES} bytes")));
    }
    input.read().map_err(inaccessible)
}

fn inaccessible(why: impl ToString) -> Error {
    Error::Failed(Failure::new("States.TaskFailed", why.to_string()))
}
