//! `dandori dev`: serves an app, and keeps up with its files.

mod outcomes;
mod watch;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::ensure;

use self::watch::Watch;
use super::serve::{self, Session};
use crate::config::Config;
use crate::context::{self, Context};
use crate::report::Report;
use crate::wiring::{Purpose, Site, StoreChoice};
use crate::workload::Entry;
use crate::{Verdict, definition};

const EXAMPLES: &str = "\
Examples:
  dandori dev                                           The CDK, SAM or Serverless app in this folder
  dandori dev --emulator http://127.0.0.1:5000          With its tables and queues in moto
  dandori dev shop/template.yaml --set Stage=test
  dandori dev --debug Charge                            Let a debugger attach to a function

Executions are kept in memory, unless --data or --database is given.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("machine", |it| it.hide(true)))]
#[group(skip)]
pub struct Args {
    /// An app's folder, its cdk.out, a template, a serverless.yml or a definition
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    definition: definition::Options,
    #[command(flatten)]
    serve: serve::Options,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    context::init_logging("info", args.serve.log_format);
    ensure!(args.definition.machine.is_none(), "`dev` runs all of an app's machines");
    let store = match (&args.serve.database, &context.data) {
        (Some(url), _) => StoreChoice::Database(url.clone()),
        (None, Some(folder)) => StoreChoice::Folder(folder.clone()),
        (None, None) => StoreChoice::Memory,
    };
    let context = &context.for_app(&args.path)?;
    let config = context.config()?;
    let app = Entry::app(&args.path, args.definition.with_services(config));
    let app = has_app(&app.path, config)?.then_some(app);
    let region = app.as_ref().and_then(Entry::region);
    let site = Site::new(Purpose::Develop, args.serve.flags.clone(), config, region)?;
    let keep_up = async |mut session: Session<'_>| {
        let (mut watch, engine) = (Watch::of(session.files()), session.engine());
        say(context, &session.report);
        tokio::join!(outcomes::print(engine, context.json), async {
            loop {
                follow_edit(&mut session, &mut watch, context).await;
            }
        });
    };
    context.block_on(serve::host(context, &args.serve, site, store, app, keep_up))
}

/// A folder with no app will do if the configuration has something to run.
fn has_app(path: &Path, config: &Config) -> anyhow::Result<bool> {
    match dandori_apps::find(path) {
        Err(dandori_apps::Error::NotFound(_)) if !Entry::all_of(config).is_empty() => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

/// Waits for a file to change, and returns once all is well again.
async fn follow_edit(session: &mut Session<'_>, watch: &mut Watch, context: &Context) {
    watch.changed().await;
    let mut last_complaint = String::new();
    loop {
        match session.reload().await {
            Ok(news) => {
                watch.add(session.files());
                say(context, &news);
                return tracing::info!("reloaded");
            }
            Err(error) => {
                let complaint =
                    format!("error: {error:#}\n\nThe last good version is still running.");
                if complaint != last_complaint {
                    let _unread = writeln!(io::stderr(), "{complaint}");
                }
                last_complaint = complaint;
            }
        }
        // The mistake may be mended in a file that is not watched yet, or in the emulator.
        watch.changed_or_overdue().await;
    }
}

fn say(context: &Context, report: &Report) {
    let text = match context.json {
        true => report
            .0
            .iter()
            .filter_map(|it| serde_json::to_string(it).ok())
            .map(|it| it + "\n")
            .collect(),
        false => report.to_string(),
    };
    // A server must outlive whatever was reading its output.
    let _unread = io::stdout().write_all(text.as_bytes());
}
