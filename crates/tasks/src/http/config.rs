//! The `[connections.NAME]` section of the configuration file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use crate::setting::{self, Secret};

/// What an EventBridge connection holds on AWS, and the hosts that it may be used for.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionConfig {
    /// `api.example.com`, `*.example.com:8443`, or `http://127.0.0.1:9000` for plain HTTP.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// Where every request goes, in place of its task's `ApiEndpoint`.
    pub url: Option<Secret>,
    pub auth: Option<Auth>,
    /// Added to every request, replacing the task's own of the same name; so are `query` and `body`.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    #[serde(default)]
    pub query: BTreeMap<String, Secret>,
    #[serde(default)]
    pub body: BTreeMap<String, Secret>,
    /// For a whole request, response included.
    #[serde(default = "default_timeout", deserialize_with = "setting::duration")]
    pub timeout: Duration,
}

/// AWS's limit.
fn default_timeout() -> Duration {
    Duration::from_secs(60)
}

/// How a connection proves who is calling.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Auth {
    Basic {
        username: Secret,
        password: Secret,
    },
    ApiKey {
        header: String,
        value: Secret,
    },
    /// The client credentials grant.
    Oauth {
        token_url: Url,
        client_id: Secret,
        client_secret: Secret,
        /// More fields of the token request, such as `scope` or `audience`.
        #[serde(default)]
        parameters: BTreeMap<String, String>,
    },
}
