//! Which AWS services may be called, where they are, and as whom they are called.

mod connections;
mod credentials;
mod partition;
mod request;
mod sts;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

pub use self::credentials::Keys;
pub use self::partition::{Partition, is_host_label};
pub(crate) use self::request::{IN_QUERY, Request, Target, Tries, encode_pairs};
pub use crate::refusal::Refusal;
pub(crate) use crate::refusal::{has_root, header};
use crate::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";

/// What takes the place of, or narrows, AWS's standard settings. Services go by botocore's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// Neither the environment's settings nor any credentials are loaded.
    pub offline: bool,
    /// The only services that may be called without an endpoint. `None` stands for all.
    pub allowed: Option<Vec<String>>,
    /// A URL for each service that is not AWS's own.
    pub endpoints: BTreeMap<String, String>,
    /// Serves every service that has no endpoint, in place of AWS.
    pub emulator: Option<Emulator>,
    /// Takes the place of `AWS_REGION` and the profile's region.
    pub region: Option<String>,
    /// How long S3 and STS may stay silent. By default a minute.
    pub timeout: Option<Duration>,
    /// Roles to assume, each with the credentials of the one before it.
    pub roles: Vec<Role>,
}

/// An imitation of all of AWS. Neither the user's profile nor their credentials are loaded for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Emulator {
    /// Where it is.
    pub url: String,
    /// The id to sign with, by which some emulators pick an account.
    pub access_key: String,
}

/// An IAM role, and on whose behalf it is assumed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Role {
    /// The role's ARN.
    pub arn: String,
    /// What its trust policy sees as `sts:ExternalId`.
    pub external_id: String,
}

/// The way to AWS. Clones, and what is derived from them, share credentials and connections.
#[derive(Clone, Default)]
pub struct Access {
    settings: Arc<Settings>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// The environment and the profile, without what takes the network to find out.
    standard: OnceCell<SdkConfig>,
    region: OnceCell<String>,
    clients: connections::Clients,
    credentials: credentials::Cache,
    /// Buckets that turned out to lie in another region.
    bucket_regions: Mutex<HashMap<String, String>>,
}

impl Access {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), shared: Arc::default() }
    }

    /// What this was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The same, but only to `services` and those that have an endpoint.
    pub fn limited_to(&self, services: Vec<String>) -> Self {
        self.changed(|settings| settings.allowed = Some(services))
    }

    /// The same, but as `role`, which is assumed with these credentials when it is first needed.
    pub fn assuming(&self, role: Role) -> Self {
        self.changed(|settings| settings.roles.push(role))
    }

    fn changed(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut changed = self.clone();
        change(Arc::make_mut(&mut changed.settings));
        changed
    }

    /// Refuses a service that may not be called, and gives its endpoint unless that is AWS's own.
    /// `service_id` is as in the service's model, such as `API Gateway`.
    pub async fn permit(&self, service: &str, service_id: &str) -> Result<Option<String>> {
        let Settings { offline, allowed, endpoints, emulator, .. } = &*self.settings;
        let own = endpoints.get(service).or(emulator.as_ref().map(|emulator| &emulator.url));
        let endpoint = match own {
            Some(url) => Some(url.clone()),
            None => self.standard_setting(service_id, "AWS_ENDPOINT_URL", "endpoint_url").await,
        };
        match allowed {
            _ if endpoint.is_some() => Ok(endpoint),
            Some(allowed) if !allowed.iter().any(|name| name == service) => {
                let suffix = service_id.to_uppercase().replace([' ', '-'], "_");
                let variable = format!("AWS_ENDPOINT_URL_{suffix}");
                Err(Error::NotAllowed { service: service.to_owned(), variable })
            }
            _ if *offline => Err(Error::Offline),
            _ => Ok(None),
        }
    }

    /// The region to call, or that of `bucket` if S3 has named another for it.
    pub async fn region(&self, bucket: Option<&str>) -> Result<String> {
        let known = bucket.and_then(|name| self.shared.bucket_regions.lock().get(name).cloned());
        match known.or_else(|| self.settings.region.clone()) {
            Some(region) => Ok(region),
            None if self.settings.emulator.is_some() => Ok(DEFAULT_REGION.to_owned()),
            None if self.settings.offline => Err(Error::Offline),
            None => {
                let look_up = || async {
                    let config = Box::pin(self.loader().no_credentials().load()).await;
                    config.region().map_or(DEFAULT_REGION, AsRef::as_ref).to_owned()
                };
                Ok(self.shared.region.get_or_init(look_up).await.clone())
            }
        }
    }

    /// Notes where `refusal` says that `bucket` is, and tells whether that is not where it was tried.
    pub fn relocate(&self, bucket: &str, tried: &str, refusal: &Refusal) -> bool {
        let is_elsewhere =
            |region: &&String| refusal.status < 500 && *region != tried && is_host_label(region);
        let Some(region) = refusal.bucket_region.as_ref().filter(is_elsewhere) else {
            return false;
        };
        self.shared.bucket_regions.lock().insert(bucket.to_owned(), region.clone());
        true
    }

    /// A variable, or a key of the profile, for one service or else for all.
    async fn standard_setting(
        &self,
        service_id: &str,
        variable: &str,
        key: &str,
    ) -> Option<String> {
        if self.settings.offline || self.settings.emulator.is_some() {
            return None;
        }
        let load = || Box::pin(aws_config::from_env().region("local").no_credentials().load());
        let config = self.shared.standard.get_or_init(load).await;
        let key = ServiceConfigKey::builder().service_id(service_id).env(variable).profile(key);
        config.service_config()?.load_config(key.build().ok()?)
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
