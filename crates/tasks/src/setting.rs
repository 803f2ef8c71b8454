//! Kinds of value that several sections of the configuration file share.

use std::fmt;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

/// A section of the configuration file that cannot work.
#[derive(Debug, thiserror::Error)]
#[error("{section}: {problem}")]
pub struct ConfigError {
    section: String,
    problem: String,
}

impl ConfigError {
    pub fn new(section: String, problem: impl Into<String>) -> Self {
        Self { section, problem: problem.into() }
    }
}

/// A value that is kept out of logs: written in place, or as `{ env = "NAME" }`.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a string or { env = \"NAME\" }")]
pub enum Secret {
    Text(String),
    Variable {
        env: String,
        /// Whether it is hidden in all that comes back, or in nothing. See [`crate::Mask`].
        secret: Option<bool>,
    },
}

impl Secret {
    /// The value, or a message that names the variable that is missing.
    pub fn reveal(&self) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Variable { env, .. } => {
                std::env::var(env).map_err(|_| format!("the environment variable {env} is not set"))
            }
        }
    }

    /// The value as a web address. A refusal does not quote it.
    pub fn reveal_url(&self) -> Result<Url, String> {
        let url = Url::parse(&self.reveal()?).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| "`url` must be a URL that starts with https:// or http://".to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// Reads a number of seconds or text such as `"5m"`, above zero and at most a year.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    const YEAR: Duration = Duration::from_secs(366 * 86_400);

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number of seconds or a duration such as \"5m\"")]
    enum Written {
        Seconds(f64),
        Text(String),
    }

    let duration = match Written::deserialize(deserializer)? {
        Written::Seconds(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        Written::Text(text) => humantime::parse_duration(&text).map_err(D::Error::custom)?,
    };
    if duration.is_zero() || duration > YEAR {
        return Err(D::Error::custom("the duration must be above zero and at most a year"));
    }
    Ok(duration)
}
