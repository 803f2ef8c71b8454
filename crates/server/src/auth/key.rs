//! A key is one secret string. Its AWS access key id and its console cookie derive from it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, time::SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use sha2::{Digest, Sha256};

/// The name of the server's own key in the data folder.
pub const KEY_FILE: &str = "key";
const ID_VARIABLE: &str = "DANDORI_ACCESS_KEY_ID";
const SECRET_VARIABLE: &str = "DANDORI_SECRET_ACCESS_KEY";
const MIN_LENGTH: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("a key is at least {MIN_LENGTH} printable ASCII characters, with no spaces")]
    Malformed,
    #[error("cannot use the key file {}", .0.display())]
    File(PathBuf, #[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(
        "set both {ID_VARIABLE} and {SECRET_VARIABLE}, with no spaces, and no comma or slash in the first"
    )]
    Variables,
    #[error("cannot sign the request")]
    Signing,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    id: String,
    secret: String,
}

impl Key {
    /// Space and a byte order mark around the secret are an editor's, and are dropped.
    pub fn new(secret: &str) -> Result<Self, KeyError> {
        let secret = secret.trim_start_matches('\u{feff}').trim();
        if secret.len() < MIN_LENGTH || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(KeyError::Malformed);
        }
        let id = format!("DANDORI{:.13}", derive("id", secret).to_ascii_uppercase());
        Ok(Self { id, secret: secret.to_owned() })
    }

    /// The key that variables give, if they do. It is for tests whose AWS credentials are fixed, so
    /// its id is free to choose and its secret may be short.
    pub fn from_variables() -> Result<Option<Self>, KeyError> {
        let read = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
        let (id, secret) = (read(ID_VARIABLE), read(SECRET_VARIABLE));
        let is_word = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic());
        if id.is_empty() && secret.is_empty() {
            return Ok(None);
        }
        if !is_word(&id) || !is_word(&secret) || id.contains([',', '/']) {
            return Err(KeyError::Variables);
        }
        Ok(Some(Self { id, secret }))
    }

    /// Whether it could be guessed.
    pub(crate) fn is_short(&self) -> bool {
        self.secret.len() < MIN_LENGTH
    }

    pub fn read(path: &Path) -> Result<Self, KeyError> {
        let failed = |cause| KeyError::File(path.to_owned(), cause);
        let text = fs::read_to_string(path).map_err(|error| failed(error.into()))?;
        Self::new(&text).map_err(|error| failed(error.into()))
    }

    /// Reads the key at `path`, first making a random one that only its owner can read.
    pub fn read_or_create(path: &Path) -> Result<Self, KeyError> {
        if !path.exists() {
            create(path).map_err(|error| KeyError::File(path.to_owned(), error.into()))?;
        }
        Self::read(path)
    }

    /// What AWS clients call the access key id. It is no secret.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What AWS clients call the secret access key, and REST a bearer token.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// What the console's link and cookie hold in place of the secret.
    pub fn console_token(&self) -> String {
        derive("console", &self.secret)
    }

    /// The headers that sign a request with this key.
    pub fn sign(
        &self,
        method: &Method,
        url: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<HeaderMap, KeyError> {
        let headers =
            headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let identity = Credentials::new(self.id(), self.secret(), None, None, "dandori").into();
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region("us-east-1")
            .name("states")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|_| KeyError::Signing)?;
        let request =
            SignableRequest::new(method.as_str(), url, headers, SignableBody::Bytes(body));
        let signed = request.and_then(|request| http_request::sign(request, &parameters.into()));
        let (instructions, _) = signed.map_err(|_| KeyError::Signing)?.into_parts();
        let pair = |(name, value)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        instructions.headers().map(pair).collect::<Option<_>>().ok_or(KeyError::Signing)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("id", &self.id).finish_non_exhaustive()
    }
}

fn derive(purpose: &str, secret: &str) -> String {
    hex::encode(Sha256::digest(format!("dandori {purpose} {secret}")))
}

/// Writes beside `path` and renames, so that a crash leaves no half-written key.
fn create(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_added_extension("new");
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create(true).truncate(true).open(&draft)?;
    writeln!(file, "{}", hex::encode(rand::random::<[u8; 20]>()))?;
    file.sync_all()?;
    fs::rename(draft, path)
}
