//! `dandori demo`: a sample bucket and example workflows, with no account and no network.

mod bucket;
mod tour;

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context as _, ensure};
use dandori_catalog::questions::check::{CheckRequest, Finding};
use dandori_catalog::questions::datasets::{DatasetsAnswer, DatasetsRequest};
use dandori_inventory::Stores;
use dandori_server::Settings;
use serde::Serialize;

use super::catalog::Show;
use super::serve::Listener;
use crate::Verdict;
use crate::config::Config;
use crate::context::Context;
use crate::wiring::{Flags, Options, Parts, Purpose, Site, StoreChoice};
use crate::workload::Workload;

/// The bucket that holds the sample's reports, and the name of its folder.
const REPORTS: &str = "demo-reports";
/// Marks a folder as the demo's own, whose sample it may replace.
const MARKER: &str = ".dandori-demo";

const EXAMPLES: &str = "\
Examples:
  dandori demo
  dandori demo --listen 127.0.0.1:0     On any free port
  dandori demo --no-serve               Print the datasets and exit

It works in the folder `demo` of the data folder, and reads no configuration and no credentials.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Exit instead of serving the console
    #[arg(long)]
    no_serve: bool,
    /// The address to listen on [default: 127.0.0.1:8083]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "no_serve")]
    listen: Option<String>,
}

/// What the demo made.
#[derive(Serialize)]
struct Summary {
    /// The data folder that holds it.
    data: PathBuf,
    executions: Vec<tour::Stop>,
    #[serde(flatten)]
    datasets: DatasetsAnswer,
    findings: Vec<Finding>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let folder = path::absolute(context.data_dir()?)?.join("demo");
    claim(&folder)?;
    let buckets = [(REPORTS.to_owned(), folder.join(REPORTS))].into();
    let context = context.apart(folder.clone(), Config { buckets, ..Config::default() });
    let mut settings = Settings::default();
    settings.listen = args.listen;
    context.block_on(async {
        let listener = if args.no_serve {
            None
        } else {
            Some(Listener::bind(&context, &settings, true).await?)
        };
        // The store's lock also keeps a second demo from replacing the sample under the first.
        let options = Options {
            store: StoreChoice::Folder(folder.clone()),
            offline: true,
            ..Options::default()
        };
        let site = Site::new(Purpose::Serve, Flags::default(), context.config()?, None)?;
        let parts = Parts::build(&context, site, &Workload::default(), options).await?;
        let shown = populate(&context, &parts, folder)
            .await
            .and_then(|summary| context.print(&summary, Summary::text));
        match listener {
            Some(mut listener) if shown.is_ok() => {
                listener.show_link = true;
                listener.serve(&parts, async {}).await?;
            }
            _ => parts.shutdown(settings.shutdown_grace()).await,
        }
        shown.map(|()| Verdict::Yes)
    })
}

/// Makes the folder, unless it already holds something that is not the demo's.
fn claim(folder: &Path) -> anyhow::Result<()> {
    let unusable = || format!("cannot use {}", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(unusable)?;
    let ours = folder.join(MARKER).exists()
        || fs::read_dir(folder).with_context(unusable)?.next().is_none();
    ensure!(
        ours,
        "{} holds files that the demo did not make: give another --data",
        folder.display()
    );
    fs::write(folder.join(MARKER), "").with_context(unusable)
}

/// Replaces the sample, so that it always ends today. Workflows and executions of earlier runs stay.
async fn populate(context: &Context, parts: &Parts, data: PathBuf) -> anyhow::Result<Summary> {
    let (stores, folder) = (Stores::offline(context.config()?.buckets.clone()), data.clone());
    let now = parts.engine.now().to_datetime();
    let manifests = tokio::task::spawn_blocking(move || {
        for sample in [folder.join("catalog"), folder.join(REPORTS)] {
            if let Err(error) = fs::remove_dir_all(&sample) {
                ensure!(
                    error.kind() == ErrorKind::NotFound,
                    "cannot replace {}: {error}",
                    sample.display()
                );
            }
        }
        fs::create_dir(folder.join(REPORTS))?;
        bucket::write_reports(&stores, REPORTS, now)
    });
    let executions = tour::run(&parts.engine, manifests.await??).await?;
    let catalog = &parts.app.catalog;
    let (datasets, checked) = tokio::try_join!(
        catalog.ask(DatasetsRequest::default()),
        catalog.ask(CheckRequest::default())
    )?;
    Ok(Summary { data, executions, datasets, findings: checked.findings })
}

impl Summary {
    fn text(&self) -> String {
        let runs = self
            .executions
            .iter()
            .map(|stop| format!("  {:<17}{:<11}{}", stop.workflow, stop.status, stop.note));
        let mut lines = vec!["Workflows".to_owned()];
        lines.extend(runs);
        lines.push(format!("\n{}\n", self.datasets.show().trim_end()));
        lines.extend(
            self.findings.iter().map(|finding| {
                format!("Flagged: {}: {}", finding.prefix, finding.evidence.message)
            }),
        );
        lines.push(format!(
            "Ask more with: dandori --data '{}' catalog --help\n ",
            self.data.display()
        ));
        lines.join("\n")
    }
}
