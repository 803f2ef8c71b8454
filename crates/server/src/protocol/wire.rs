//! How AWS spells answers: times are seconds since the epoch, and absent members are left out.

use dandori_asl::sdk::drop_nulls;
use dandori_engine::registry::Encryption;
use dandori_engine::{Code, Error, Result};
use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Answer;
use super::check::Check;

pub fn seconds(time: Timestamp) -> f64 {
    time.0 as f64 / 1000.0
}

pub fn answer(body: &impl Serialize) -> Answer {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, body).map_err(|error| Error::Fault(error.to_string()))?;
    Ok(json)
}

/// An answer without its null members, for operations too rare to need a type of their own.
pub fn sparse(mut body: Value) -> Answer {
    drop_nulls(&mut body);
    answer(&body)
}

pub fn done() -> Answer {
    Ok(b"{}".to_vec())
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EncryptionConfiguration {
    r#type: Option<String>,
    kms_key_id: Option<String>,
    kms_data_key_reuse_period_seconds: Option<i64>,
}

impl EncryptionConfiguration {
    const AWS: &str = "AWS_OWNED_KEY";
    const CUSTOMER: &str = "CUSTOMER_MANAGED_KMS_KEY";
    const DEFAULT_REUSE_SECONDS: i64 = 300;

    pub fn read(self) -> Result<Encryption> {
        let mut check = Check::default();
        let field = |name: &str| format!("encryptionConfiguration.{name}");
        check.present(&field("type"), self.r#type.clone());
        let kind = check.one_of(&field("type"), self.r#type, &[Self::CUSTOMER, Self::AWS]);
        let kms_key = check.optional(&field("kmsKeyId"), self.kms_key_id, 1..=2048);
        let reuse = self.kms_data_key_reuse_period_seconds;
        check.number(&field("kmsDataKeyReusePeriodSeconds"), reuse, 60..=900);
        check.finish()?;
        let problem = match (kind, &kms_key, reuse) {
            (Some(Self::AWS), None, None) => return Ok(Encryption::default()),
            (Some(Self::CUSTOMER), Some(_), _) => {
                let reuse_seconds = reuse.or(Some(Self::DEFAULT_REUSE_SECONDS));
                return Ok(Encryption { kms_key, reuse_seconds });
            }
            (Some(Self::AWS), ..) => "AWS_OWNED_KEY takes no kmsKeyId or reuse period",
            _ => "CUSTOMER_MANAGED_KMS_KEY needs a kmsKeyId",
        };
        let message = format!("Invalid Encryption Configuration: {problem}");
        Err(Error::refused(Code::InvalidEncryptionConfiguration, message))
    }
}

impl From<Encryption> for EncryptionConfiguration {
    fn from(Encryption { kms_key, reuse_seconds }: Encryption) -> Self {
        Self {
            r#type: Some(if kms_key.is_some() { Self::CUSTOMER } else { Self::AWS }.to_owned()),
            kms_key_id: kms_key,
            kms_data_key_reuse_period_seconds: reuse_seconds,
        }
    }
}

pub fn machine_type(express: bool) -> &'static str {
    if express { "EXPRESS" } else { "STANDARD" }
}
