//! A server's keys and certificate, which can be replaced while it runs.

use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::auth::{Grant, Guard, Holder, Key, Proxy};
use crate::{Settings, StartError, Tls};

/// A cheap handle. Each request is judged by the keys of the moment, on an old connection too.
#[derive(Clone)]
pub struct Access(Arc<RwLock<Arc<Locks>>>);

/// One reading of the files that hold keys and certificates.
pub struct Locks {
    pub(crate) guard: Guard,
    pub(crate) tls: Option<TlsAcceptor>,
}

impl Access {
    /// `key` is the administrator's; with none, anyone is one.
    pub(crate) fn new(settings: &Settings, key: Option<Key>) -> Result<Self, StartError> {
        Locks::read(settings, key).map(Self::of)
    }

    /// No key is good.
    pub(crate) fn closed() -> Self {
        Self::of(Locks {
            guard: Guard::new(Some(Vec::new()), None, &Settings::default()),
            tls: None,
        })
    }

    fn of(locks: Locks) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(locks))))
    }

    pub(crate) fn current(&self) -> Arc<Locks> {
        self.0.read().clone()
    }

    /// Reads the files again, and changes nothing yet.
    pub fn prepare(&self, settings: &Settings, key: Option<Key>) -> Result<Locks, StartError> {
        if settings.tls.is_some() != self.current().tls.is_some() {
            return Err(StartError::TlsSwitched);
        }
        Locks::read(settings, key)
    }

    pub fn replace(&self, mut locks: Locks) {
        let mut current = self.0.write();
        locks.guard.succeed(&current.guard);
        *current = Arc::new(locks);
    }
}

impl Locks {
    fn read(settings: &Settings, key: Option<Key>) -> Result<Self, StartError> {
        let keys = key.map(|key| holders(settings, key)).transpose()?;
        let sign_in = settings.sign_in.as_ref().filter(|_| keys.is_some());
        let proxy = sign_in.map(Proxy::read).transpose()?;
        let tls = settings.tls.as_ref().map(acceptor).transpose()?;
        Ok(Self { guard: Guard::new(keys, proxy, settings), tls })
    }
}

fn holders(settings: &Settings, own: Key) -> Result<Vec<Holder>, StartError> {
    let mut holders = vec![Holder::new("server", own, Grant::ADMIN)];
    if let Some(key) = Key::from_variables()? {
        if key.is_short() {
            tracing::warn!(id = key.id(), "the key from variables is short: use it only for tests");
        }
        holders.push(Holder::new("variables", key, Grant::ADMIN));
    }
    for extra in &settings.keys {
        let (key, name) = (Key::read_or_create(&extra.file)?, extra.name());
        let (file, role) = (extra.file.display(), extra.role.name());
        tracing::info!(name, %file, id = key.id(), role, "key");
        holders.push(Holder::new(&name, key, extra.grant()));
    }
    Ok(holders)
}

fn acceptor(tls: &Tls) -> Result<TlsAcceptor, StartError> {
    let failed = |path: &Path, error: &dyn ToString| {
        StartError::Tls(path.display().to_string(), error.to_string())
    };
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| failed(&tls.certificate, &error))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(|error| failed(&tls.key, &error))?;
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but builds with only cc")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| failed(&tls.certificate, &error))?;
    Ok(Arc::new(config).into())
}
