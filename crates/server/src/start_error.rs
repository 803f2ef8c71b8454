//! What keeps a server from starting, or from taking new settings.

use std::io;
use std::net::SocketAddr;

use crate::auth::KeyError;

/// Why the server cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {0}")]
    Listen(String, #[source] io::Error),
    #[error("--no-auth is only for a server that listens on loopback, with no proxy in front")]
    Open,
    #[error(
        "{0} is not loopback: set [server.tls], or declare a proxy that ends TLS with --behind-proxy"
    )]
    Unencrypted(SocketAddr),
    #[error("cannot use {0} for TLS: {1}")]
    Tls(String, String),
    #[error("turning [server.tls] on or off takes a restart")]
    TlsSwitched,
    #[error(transparent)]
    Key(#[from] KeyError),
}
