//! A server's life: bind, say how to use it, serve, and stop gently.

use std::fs::{self, DirBuilder};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use dandori_server::auth::{KEY_FILE, Key};
use dandori_server::{Access, Locks, Server, Settings};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::NamedTempFile;

use crate::client::URL_FILE;
use crate::context::Context;
use crate::signals;
use crate::wiring::Parts;

const PROFILE_FILE: &str = "aws-config";
const LINK_FILE: &str = "console.url";
/// File handles for all that is not a client's connection.
const SPARE_FILES: u64 = 4096;

/// A server that holds its port. Make it before the engine, so that a busy port resumes nothing.
pub struct Listener {
    server: Server,
    data: PathBuf,
    key: Option<Key>,
    grace: Duration,
    /// Whether to print the console's link, which is a secret.
    pub show_link: bool,
}

/// How clients get in: the server's keys, and the files in the data folder that tell of them.
pub struct Door {
    access: Access,
    data: PathBuf,
    url: String,
    region: String,
    has_key: bool,
}

impl Listener {
    pub async fn bind(
        context: &Context,
        settings: &Settings,
        with_key: bool,
    ) -> anyhow::Result<Self> {
        let data = path::absolute(context.data_dir()?)?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&data);
        created.with_context(|| format!("cannot create {}", data.display()))?;
        allow_files(settings.max_connections() as u64 + SPARE_FILES);
        let key = with_key.then(|| Key::read_or_create(&data.join(KEY_FILE))).transpose()?;
        let server = Server::bind(settings, key.clone()).await?;
        dandori_server::record_metrics()?;
        let (grace, show_link) = (settings.shutdown_grace(), io::stdout().is_terminal());
        Ok(Self { server, data, key, grace, show_link })
    }

    pub fn door(&self, region: &str) -> Door {
        Door {
            access: self.server.access(),
            data: self.data.clone(),
            url: self.server.url(),
            region: region.to_owned(),
            has_key: self.key.is_some(),
        }
    }

    /// Serves and runs `meanwhile` until SIGTERM or Ctrl-C, then shuts `parts` down. It keeps
    /// answering during that, since a call in flight may need it. A second signal ends the wait.
    pub async fn serve(
        self,
        parts: &Parts,
        meanwhile: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let mut signals = signals::Stop::listen()?;
        self.announce(&parts.engine.options().region)?;
        let until = async {
            tokio::select! {
                biased;
                () = meanwhile => signals.next().await,
                () = signals.next() => {}
            }
            tracing::info!("stopping once the calls in flight have finished");
            tokio::select! {
                () = parts.shutdown(self.grace) => {}
                () = signals.next() => tracing::warn!("stopping now"),
            }
        };
        self.server.run(parts.app.clone(), until).await;
        let _already_gone = fs::remove_file(self.data.join(URL_FILE));
        Ok(())
    }

    /// Secrets go to files that only their owner reads, since this output may end up in a log.
    fn announce(&self, region: &str) -> anyhow::Result<()> {
        let (door, key) = (self.door(region), self.key.as_ref());
        let (url, link) = (&door.url, door.write_files(key)?);
        let (profile_file, link_file) = (self.data.join(PROFILE_FILE), self.data.join(LINK_FILE));
        let console = if self.show_link || key.is_none() {
            link
        } else {
            format!("open the link in {}", link_file.display())
        };
        let rest = match key {
            Some(_) => format!(
                "curl -H \"Authorization: Bearer $(cat {})\"",
                quoted(&self.data.join(KEY_FILE))
            ),
            None => "curl".to_owned(),
        };
        let profile_file = quoted(&profile_file);
        // A server must outlive whatever was reading its output.
        let _unread = writeln!(
            io::stdout(),
            "Dandori is listening on {url}\n\n  \
             Console      {console}\n  \
             AWS clients  export AWS_CONFIG_FILE={profile_file} AWS_PROFILE=dandori\n  \
             REST         {rest} {url}/api/v1/machines\n"
        );
        tracing::info!(url, "listening");
        Ok(())
    }
}

impl Door {
    pub fn access(&self) -> Access {
        self.access.clone()
    }

    /// Where people elsewhere reach the server, as far as its settings tell.
    pub fn public_url(&self, settings: &Settings) -> String {
        let port = self.url.rsplit(':').next().unwrap_or_default();
        match settings.hosts.first() {
            Some(host) if settings.behind_proxy => format!("https://{host}"),
            Some(host) if settings.tls.is_some() => format!("https://{host}:{port}"),
            _ => self.url.clone(),
        }
    }

    /// Reads the keys and certificates again, and changes nothing yet.
    pub fn prepare(&self, settings: &Settings) -> anyhow::Result<(Locks, Option<Key>)> {
        let key =
            self.has_key.then(|| Key::read_or_create(&self.data.join(KEY_FILE))).transpose()?;
        Ok((self.access.prepare(settings, key.clone())?, key))
    }

    pub fn change_locks(&self, (locks, key): (Locks, Option<Key>)) -> anyhow::Result<()> {
        self.access.replace(locks);
        self.write_files(key.as_ref()).map(drop)
    }

    /// Gives the console's link.
    fn write_files(&self, key: Option<&Key>) -> anyhow::Result<String> {
        let Self { url, region, .. } = self;
        let (id, secret) = key.map_or(("test", "test"), |key| (key.id(), key.secret()));
        let profile = format!(
            "[profile dandori]\nregion = {region}\nservices = dandori\naws_access_key_id = {id}\n\
             aws_secret_access_key = {secret}\ndisable_host_prefix_injection = true\n\n\
             [services dandori]\nsfn =\n  endpoint_url = {url}\n"
        );
        let query = key.map(|key| format!("?key={}", key.console_token())).unwrap_or_default();
        let link = format!("{url}/{query}");
        self.write(PROFILE_FILE, &profile)?;
        self.write(LINK_FILE, &format!("{link}\n"))?;
        self.write(URL_FILE, &format!("{url}\n"))?;
        Ok(link)
    }

    /// Replaces the file in one step, since clients may read it during a reload.
    fn write(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let path = self.data.join(name);
        let written = NamedTempFile::new_in(&self.data).and_then(|mut draft| {
            draft.write_all(text.as_bytes())?;
            draft.persist(&path).map(drop).map_err(|failure| failure.error)
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A path as one word of a shell's command.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

/// Raises the limit on open files, which is often 1,024, as far towards `wanted` as is allowed.
pub fn allow_files(wanted: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = wanted.min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
