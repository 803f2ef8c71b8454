//! The `[aws]` table.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;

use serde::Deserialize;

use super::{names, rules};

/// Which AWS services workflows may call, and where to find them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Services that workflows may call; `"*"` stands for all.
    pub allow: Vec<String>,
    /// Takes the place of `AWS_REGION` and the profile's region.
    pub region: Option<String>,
    /// A URL for each service that is not AWS's own. Naming a service here allows it.
    pub endpoints: BTreeMap<String, String>,
    /// botocore's `data` folder, when it is not beside a Python or an AWS CLI on the `PATH`.
    pub models: Option<PathBuf>,
    /// How long a service may stay silent. By default a minute, and for Lambda its own maximum.
    pub timeout_seconds: Option<NonZero<u64>>,
    /// Calls in flight to each service, across all executions. By default 256.
    pub concurrency: Option<NonZero<u16>>,
}

impl Config {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_http = |url: &str| {
            url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        };
        if let Some((service, url)) = self.endpoints.iter().find(|(_, url)| !is_http(url)) {
            return Err(format!(
                "the endpoint of {service} must be an http or https URL, not {url:?}"
            ));
        }
        if let Some(region) = self.region.as_ref().filter(|region| !rules::is_host_label(region)) {
            return Err(format!("{region:?} is not a region"));
        }
        match self.models.as_ref().filter(|models| !models.is_dir()) {
            Some(models) => Err(format!("models: {} is not a folder", models.display())),
            None => Ok(()),
        }
    }

    /// Whether `allow` covers this service, which is named as botocore does.
    pub fn allows(&self, service: &str) -> bool {
        self.allow.iter().any(|name| name == "*" || names::service_key(name) == service)
    }

    /// The service's URL under `endpoints`, however it is spelt there.
    pub fn endpoint(&self, service: &str) -> Option<&str> {
        let (_, url) =
            self.endpoints.iter().find(|(name, _)| names::service_key(name) == service)?;
        Some(url)
    }
}
