//! `dandori serve`.

mod listen;
mod session;

use anyhow::Context as _;
use dandori_alerts::Notifier;
use dandori_server::Settings;
use tokio::signal::unix::{SignalKind, signal};

pub use self::listen::Listener;
pub use self::listen::allow_files;
pub use self::session::Session;
use crate::Verdict;
use crate::config::Config;
use crate::context::{self, Context, LogFormat};
use crate::wiring::{self, Parts, Purpose, Site, StoreChoice};
use crate::workload::Entry;

const OTHER_REGION: &str =
    "give the --region and --account that the store was made with, or another --data folder";
const EXAMPLES: &str = "\
Examples:
  dandori serve
  dandori serve --no-auth --mock-config mocks.json      In place of Step Functions Local, for CI
  dandori serve --aws                                   Tasks may call AWS with your credentials
  dandori serve --database postgres://dandori@db/dandori

Step Functions Local's flags and variables work too, such as --lambda-endpoint and SQS_ENDPOINT.
SIGHUP reloads the configuration, its apps, keys and certificates.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

/// What `serve` and `dev` both take.
#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Options {
    /// The address to listen on [default: 127.0.0.1:8083]
    #[arg(long, env = "DANDORI_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Let anyone on this machine in without a key (loopback only)
    #[arg(long)]
    no_auth: bool,
    /// Also answer to this host name
    #[arg(long, env = "DANDORI_HOSTS", value_delimiter = ',', value_name = "NAME")]
    host: Vec<String>,
    /// Listen off loopback without TLS, because a proxy in front provides it
    #[arg(long, env = "DANDORI_BEHIND_PROXY", value_parser = clap::builder::BoolishValueParser::new())]
    behind_proxy: bool,
    /// Keep executions in PostgreSQL, which several servers may share
    #[arg(long, env = "DANDORI_DATABASE", hide_env_values = true, value_name = "URL")]
    pub database: Option<String>,
    /// How to write the log
    #[arg(long, env = "DANDORI_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub flags: wiring::Flags,
}

impl Options {
    fn settings(&self, config: &Config) -> Settings {
        let mut settings = config.server.clone();
        settings.listen = self.listen.clone().or(settings.listen);
        settings.hosts.extend(self.host.clone());
        settings.behind_proxy |= self.behind_proxy;
        settings
    }
}

pub fn run(Args { options }: Args, context: &Context) -> anyhow::Result<Verdict> {
    context::init_logging("info", options.log_format);
    let config = context.config()?;
    let store = match options.database.clone().or_else(|| config.workflows.database.clone()) {
        Some(url) => StoreChoice::Database(url),
        None => StoreChoice::Folder(context.data_dir()?),
    };
    let mut site = Site::new(Purpose::Serve, options.flags.clone(), config, None)?;
    site.settings.logs_failures = true;
    context.block_on(async {
        let mut hangups = signal(SignalKind::hangup())?;
        let reload_on_hangup = async |mut session: Session<'_>| {
            session.report.log();
            while hangups.recv().await.is_some() {
                match session.reload().await {
                    Ok(news) => {
                        news.log();
                        tracing::info!("reloaded");
                    }
                    Err(error) => {
                        tracing::error!("cannot reload, so all stays as it was: {error:#}")
                    }
                }
            }
        };
        host(context, &options, site, store, None, reload_on_hangup).await
    })
}

/// Deploys `app` and what the configuration names, and runs `meanwhile` until told to stop.
pub async fn host(
    context: &Context,
    options: &Options,
    mut site: Site,
    store: StoreChoice,
    app: Option<Entry>,
    meanwhile: impl AsyncFnOnce(Session<'_>),
) -> anyhow::Result<Verdict> {
    let config = context.config()?;
    let settings = options.settings(config);
    // Opening the store resumes its executions, so whatever can fail without it comes first.
    let workload = session::read_workload(config, app.as_ref(), &site)?;
    let listener = Listener::bind(context, &settings, !options.no_auth).await?;
    let door = listener.door(&site.settings.region);
    let notifier = Notifier::new(&config.notifications)?;
    site.settings.audience = Some(notifier.audience());
    let wanted =
        wiring::Options { store, access: Some(door.access()), ..wiring::Options::default() };
    let parts = Parts::build(context, site, &workload, wanted).await?;
    let served = async {
        parts.engine.check_region_and_account().await.context(OTHER_REGION)?;
        let session =
            Session::start(&parts, door, options, config, (app, workload), notifier).await?;
        listener.serve(&parts, meanwhile(session)).await
    }
    .await;
    if served.is_err() {
        parts.shutdown(settings.shutdown_grace()).await;
    }
    served.map(|()| Verdict::Yes)
}
