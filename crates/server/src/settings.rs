//! The `[server]` table of the configuration file.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dandori_engine::access::{AccessScope, Patterns};
use serde::Deserialize;

use crate::roles::{Grant, Role};

/// How the server listens and whom it lets in.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `HOST:PORT`.
    pub listen: Option<String>,
    /// Names that clients may reach it by, besides `localhost` and addresses.
    pub hosts: Vec<String>,
    pub tls: Option<Tls>,
    /// Something in front ends TLS, so it may listen off loopback without.
    pub behind_proxy: bool,
    /// Keys besides the one in the data folder.
    pub keys: Vec<ExtraKey>,
    pub sign_in: Option<SignIn>,
    max_connections: Option<NonZeroU32>,
    body_memory_mib: Option<NonZeroU32>,
    client_timeout_seconds: Option<NonZeroU64>,
    shutdown_seconds: Option<u32>,
}

/// PEM files.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The chain, leaf first.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// A key in a file of its own, which is made if it is missing.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtraKey {
    pub file: PathBuf,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    machines: Patterns,
    #[serde(default)]
    activities: Patterns,
    #[serde(default)]
    functions: Patterns,
}

impl ExtraKey {
    /// Its file's name, less `.key`.
    pub(crate) fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().to_string_lossy();
        file.strip_suffix(".key").unwrap_or(&file).to_owned()
    }

    pub(crate) fn grant(&self) -> Grant {
        let Self { role, machines, mut activities, mut functions, .. } = self.clone();
        // A worker that is given some work by name is given no other.
        if role == Role::Worker && activities.is_every_name() != functions.is_every_name() {
            let unnamed = if activities.is_every_name() { &mut activities } else { &mut functions };
            *unnamed = Patterns::no_name();
        }
        Grant { role, scope: AccessScope { machines, activities, functions } }
    }
}

/// An authenticating proxy, at which people sign in.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignIn {
    /// Holds what the proxy proves itself with. It is made if it is missing.
    pub secret_file: PathBuf,
    pub user_header: String,
    pub groups_header: String,
    pub sign_out_url: String,
    pub groups: Vec<Group>,
}

/// The headers and the address are oauth2-proxy's.
impl Default for SignIn {
    fn default() -> Self {
        Self {
            secret_file: "proxy.secret".into(),
            user_header: "X-Forwarded-User".to_owned(),
            groups_header: "X-Forwarded-Groups".to_owned(),
            sign_out_url: "/oauth2/sign_out".to_owned(),
            groups: Vec::new(),
        }
    }
}

/// What the people of one group may do.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub name: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub machines: Patterns,
}

impl Settings {
    /// Makes relative paths start from `folder`.
    pub fn resolve(&mut self, folder: &Path) {
        let tls = self.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
        let keys = self.keys.iter_mut().map(|key| &mut key.file);
        for path in tls.chain(keys).chain(self.sign_in.iter_mut().map(|it| &mut it.secret_file)) {
            *path = folder.join(&*path);
        }
    }

    /// How many connections are served at once. Further ones wait their turn.
    pub fn max_connections(&self) -> usize {
        self.max_connections.map_or(10_000, NonZeroU32::get) as usize
    }

    /// The bytes that all large requests and answers may take together.
    pub fn body_memory(&self) -> usize {
        (self.body_memory_mib.map_or(256, NonZeroU32::get) as usize) << 20
    }

    /// How long a client may take over a handshake, a request's head or its body, or leave an
    /// answer unread.
    pub fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.client_timeout_seconds.map_or(60, NonZeroU64::get).min(86_400))
    }

    /// How long calls in flight may take to finish once the server is told to stop.
    pub fn shutdown_grace(&self) -> Duration {
        Duration::from_secs(self.shutdown_seconds.unwrap_or(60).into())
    }
}
