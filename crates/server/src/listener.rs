//! Accepts connections, with TLS and bounds on their number and slowness, until told to stop.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{AbortHandle, Abortable};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::auth::Key;
use crate::front::{Connection, Front};
use crate::functions::FunctionPath;
use crate::start_error::StartError;
use crate::{Access, App, Settings, wakes};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8083";
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Long enough for answers on their way out. Event streams never end by themselves.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A bound socket that is not being served yet.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    function_path: Option<FunctionPath>,
    settings: Settings,
}

impl Server {
    /// Binds the address. `key` is the administrator's; with none, anyone on this machine is one.
    pub async fn bind(settings: &Settings, key: Option<Key>) -> Result<Self, StartError> {
        let text = settings.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let failed = |error| StartError::Listen(text.to_owned(), error);
        let found = tokio::net::lookup_host(text).await.map_err(failed)?;
        let address = found.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
        check_exposure(address, key.is_some(), settings)?;
        let access = Access::new(settings, key)?;
        Self::on(address, access, settings.clone()).map_err(failed)
    }

    /// A loopback port for local functions, beside the server that has `access`, if there is one.
    /// Its URL is a secret.
    pub fn for_functions(access: Option<Access>) -> Result<Self, StartError> {
        let address = SocketAddr::from(([127, 0, 0, 1], 0));
        let function_path = Some(FunctionPath::new(access.is_none()));
        let server = Self::on(address, access.unwrap_or_else(Access::closed), Settings::default());
        Ok(Self {
            function_path,
            ..server.map_err(|it| StartError::Listen(address.to_string(), it))?
        })
    }

    fn on(address: SocketAddr, access: Access, settings: Settings) -> io::Result<Self> {
        let listener = listen(address)?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            access,
            function_path: None,
            settings,
        })
    }

    /// A handle on its keys and certificate.
    pub fn access(&self) -> Access {
        self.access.clone()
    }

    /// Where a client on this machine finds it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        if let Some(path) = &self.function_path {
            return format!("http://{address}/{}", path.secret());
        }
        match (&self.settings.tls, self.settings.hosts.first()) {
            // A certificate is for a name.
            (Some(_), Some(name)) => format!("https://{name}:{}", address.port()),
            (Some(_), None) => format!("https://{address}"),
            (None, _) => format!("http://{address}"),
        }
    }

    /// Serves until `until` completes.
    pub async fn run(self, app: App, until: impl Future<Output = ()>) {
        let Self { listener, access, function_path, settings, .. } = self;
        let patience = settings.client_timeout();
        let front = Arc::new(Front::new(app, access.clone(), function_path, &settings));
        let slots = Arc::new(Semaphore::new(settings.max_connections()));
        let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
        let mut until = pin!(until);
        loop {
            let next = async { (slots.clone().acquire_owned().await, accept(&listener).await) };
            let (slot, stream) = tokio::select! {
                next = next => next,
                () = &mut until => break,
            };
            let tls = settings.tls.as_ref().and_then(|_| access.current().tls.clone());
            let (front, closing) = (front.clone(), closing.child_token());
            connections.spawn(async move {
                let open = metrics::gauge!("dandori_connections");
                open.increment(1);
                if let Err(error) = connect(stream, tls, &front, &closing, patience).await {
                    tracing::debug!(%error, "connection ended");
                }
                open.decrement(1);
                drop(slot);
            });
        }
        drop(listener);
        closing.cancel();
        connections.close();
        let _cut_short = timeout(LAST_WORDS, connections.wait()).await;
    }
}

/// Whatever other machines can reach must have keys, and TLS to carry them.
fn check_exposure(address: SocketAddr, keys: bool, settings: &Settings) -> Result<(), StartError> {
    let local = address.ip().is_loopback();
    if !keys && (!local || settings.behind_proxy) {
        return Err(StartError::Open);
    }
    if !local && settings.tls.is_none() && !settings.behind_proxy {
        return Err(StartError::Unencrypted(address));
    }
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            // Most likely out of file handles, which closing connections will give back.
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

async fn connect(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    front: &Front,
    closing: &CancellationToken,
    patience: Duration,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // The kernel drops a client that stops reading its answer.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience))?;
    let peer = stream.peer_addr()?.ip().to_canonical();
    match tls {
        Some(tls) => {
            converse(timeout(patience, tls.accept(stream)).await??, peer, front, closing, patience)
                .await
        }
        None => converse(stream, peer, front, closing, patience).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: IpAddr,
    front: &Front,
    closing: &CancellationToken,
    patience: Duration,
) -> io::Result<()> {
    let (abort, registration) = AbortHandle::new_pair();
    let from = Connection { peer, abort };
    let service = service_fn(|request| front.answer(request, &from).map(Ok::<_, Infallible>));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let serving = async {
        let mut connection = pin!(connection);
        if let Some(ended) = closing.run_until_cancelled(connection.as_mut()).await {
            return ended;
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    };
    let ended = Abortable::new(wakes::in_place(serving), registration).await;
    ended.map_err(io::Error::other)?.map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tls;

    #[test]
    fn off_loopback_needs_keys_and_either_tls_or_a_proxy() {
        let address = SocketAddr::from(([0, 0, 0, 0], 8083));
        let [plain, mut proxied, mut secure] = std::array::from_fn(|_| Settings::default());
        proxied.behind_proxy = true;
        secure.tls = Some(Tls { certificate: "chain.pem".into(), key: "key.pem".into() });
        assert!(matches!(check_exposure(address, true, &plain), Err(StartError::Unencrypted(_))));
        for settings in [&proxied, &secure] {
            assert!(check_exposure(address, true, settings).is_ok());
            assert!(matches!(check_exposure(address, false, settings), Err(StartError::Open)));
        }
    }
}
