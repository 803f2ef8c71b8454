//! `dandori run`: one execution, on a store in memory.

mod progress;
mod subject;
mod trail;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use dandori_asl::{Failure, Payload};
use dandori_engine::{ClockKind, Engine, ExecutionDetail, HistoryQuery, Start, Status};
use dandori_interpreter::Limits;
use dandori_tasks::Mocks;
use serde::Serialize;

use self::progress::Progress;
use self::subject::Subject;
use self::trail::Trail;
use crate::context::{Context, LogFormat, init_logging, printable};
use crate::deployment::Deployment;
use crate::wiring::{self, Parts, Purpose, Site};
use crate::workload::Entry;
use crate::{Verdict, definition, signals};

const REFRESH_EVERY: Duration = Duration::from_millis(80);
/// How long calls that outlast the execution, such as those of type `Event`, get to finish.
const GRACE: Duration = Duration::from_secs(30);
/// How much of a failed state's input is shown without `--json`.
const INPUT_CHARS: usize = 2000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  dandori run order.asl.json --input '{\"id\": 7}'
  dandori run order.yaml --input @order.json --set Table=orders --aws
  dandori run order.yaml --mock-config mocks.json --test-case Flaky --skip-waits
  dandori run . --machine Checkout --emulator http://127.0.0.1:5000")]
pub struct Args {
    /// A definition in JSON or YAML, a template, or the folder of an app
    file: PathBuf,
    /// The execution's input; @- reads standard input
    #[arg(long, short, value_name = "JSON|@FILE", default_value = "{}")]
    input: String,
    /// Run it as an Express workflow
    #[arg(long)]
    express: bool,
    /// Move the clock on whenever only waits and retry delays are left
    #[arg(long)]
    skip_waits: bool,
    /// The test case in the mock file [default: its only one]
    #[arg(long, value_name = "NAME")]
    test_case: Option<String>,
    /// Show what functions print
    #[arg(long)]
    logs: bool,
    #[command(flatten)]
    definition: definition::Options,
    #[command(flatten)]
    flags: wiring::Flags,
}

/// How the execution ended.
#[derive(Serialize)]
struct Answer {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Payload>,
    #[serde(flatten)]
    failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state_input: Option<Payload>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    init_logging(if args.logs { "info" } else { "warn" }, LogFormat::Text);
    let context = &context.for_app(&args.file)?;
    let config = context.config()?;
    let input = read_input(&args.input)?;
    let entry = Entry::app(&args.file, args.definition.with_services(config));
    let site = Site::new(Purpose::RunOnce, args.flags, config, entry.region())?;
    let mut subject = Subject::read(&entry, args.express, config, &site)?;
    let mock_file = site.flags.mock_config.as_ref().or(config.workflows.mock_config.as_ref());
    let mut qualifier = String::new();
    match (mock_file, args.test_case.as_deref()) {
        (Some(file), wanted) => {
            let mocks = Mocks::load(file)?;
            let (machine, case) = test_case(&mocks, &subject.main.name, wanted)?;
            (subject.main.name, qualifier) = (machine.to_owned(), format!("#{case}"));
        }
        (None, Some(_)) => bail!("--test-case needs --mock-config"),
        (None, None) => {}
    }
    let (name, is_app) = (subject.main.name.clone(), subject.main.declared.is_some());
    let workload = subject.into_workload()?;

    let clock = args.skip_waits.then_some(ClockKind::Skipping);
    let options = wiring::Options { clock, ..wiring::Options::default() };
    let answer = context.block_on(async {
        let parts = Parts::build(context, site, &workload, options).await?;
        let mut stop = signals::Stop::listen()?;
        let mut deployment = Deployment::new(&parts);
        let report = deployment.apply(config, &workload).await?;
        if is_app {
            eprint!("{report}");
        }
        let start = Start::new(parts.engine.arn("stateMachine", &name) + &qualifier, input);
        let answer = execute(&parts.engine, start, Progress::new(args.logs), &mut stop).await;
        drop(deployment);
        tokio::select! {
            () = parts.shutdown(GRACE) => {}
            () = stop.next() => {}
        }
        answer
    })?;

    match &answer.output {
        _ if context.json => context.print(&answer, |_| String::new())?,
        Some(output) => context.print(output, |output| format!("{:#}", output.value()))?,
        None => io::stderr().write_all(explain(&answer).as_bytes())?,
    }
    Ok((answer.status == Status::Succeeded.as_str()).into())
}

/// Reads an `--input` argument: JSON, `@FILE`, or `@-` for standard input.
pub fn read_input(argument: &str) -> anyhow::Result<Payload> {
    const MAX_BYTES: usize = Limits::RELAXED.payload_bytes;
    let read = |path: &str| {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        io::read_to_string(source.take(MAX_BYTES as u64 + 1))
    };
    let text = match argument.strip_prefix('@') {
        Some(path) => read(path).with_context(|| format!("cannot read the input from {path}"))?,
        None => argument.to_owned(),
    };
    ensure!(text.len() <= MAX_BYTES, "the input is larger than {MAX_BYTES} bytes");
    let text = text.trim_start_matches('\u{feff}').trim();
    Payload::parse(text).map_err(|error| {
        let (why, line) = (dandori_asl::describe_json_error(text, &error), error.line());
        match argument.strip_prefix('@') {
            Some(path) => anyhow::anyhow!("the input in {path} is not JSON at line {line}: {why}"),
            None => anyhow::anyhow!("the input is not JSON (to read a file, write @FILE): {why}"),
        }
    })
}

/// A mock file names its state machines, and a definition's file need not be named alike.
fn test_case<'a>(
    mocks: &'a Mocks,
    machine: &str,
    wanted: Option<&str>,
) -> anyhow::Result<(&'a str, &'a str)> {
    let is_known = mocks.test_cases().any(|(name, _)| name == machine);
    let cases = || mocks.test_cases().filter(|(name, _)| !is_known || *name == machine);
    let matching: Vec<_> =
        cases().filter(|(_, case)| wanted.is_none_or(|it| it == *case)).collect();
    let [found] = matching[..] else {
        let names: Vec<_> = cases().map(|(name, case)| format!("{case} (for {name})")).collect();
        bail!(
            "pick one of the mock file's cases with --test-case: {}",
            printable(&names.join(", "))
        );
    };
    Ok(found)
}

async fn execute(
    engine: &Engine,
    start: Start,
    mut progress: Progress,
    stop: &mut signals::Stop,
) -> anyhow::Result<Answer> {
    let arn = engine.start(start).await?.arn;
    let (mut trail, mut after) = (Trail::default(), None);
    let mut ending = std::pin::pin!(engine.wait(&arn));
    loop {
        let ended = tokio::select! {
            ended = &mut ending => Some(ended?),
            () = tokio::time::sleep(REFRESH_EVERY) => None,
            () = stop.next() => {
                engine.stop(&arn, Failure::new("Interrupted", "Stopped by a signal.")).await?;
                None
            }
        };
        for event in
            engine.history(&arn, HistoryQuery { after, ..HistoryQuery::default() }).await?.events
        {
            trail.read(&event);
            progress.show(&event, &trail);
            after = Some(event.id);
        }
        if let Some(ExecutionDetail { summary, output, failure, .. }) = ended {
            let culprit = failure.as_ref().and_then(|failure| trail.culprit(failure));
            let (state, state_input) =
                culprit.map(|it| (it.name.to_string(), it.input.clone())).unzip();
            return Ok(Answer {
                status: summary.status.as_str(),
                output,
                failure,
                state,
                state_input,
            });
        }
        progress.refresh(engine).await;
    }
}

fn explain(answer: &Answer) -> String {
    let Failure { error, cause } = answer.failure.clone().unwrap_or_default();
    // A function's cause is a document, whose stack trace is easier to read spread out.
    let cause =
        cause.map(|cause| Payload::parse(&*cause).map_or(cause, |it| format!("{:#}", it.value())));
    let input = answer.state_input.as_ref().map(|input| {
        match input.text().char_indices().nth(INPUT_CHARS) {
            Some((end, _)) => format!("{}… (--json shows it all)", &input.text()[..end]),
            None => input.text().to_owned(),
        }
    });
    let mut text = format!("✗ {}\n", answer.status);
    for (label, value) in
        [("state", &answer.state), ("input", &input), ("error", &error), ("cause", &cause)]
    {
        for (index, line) in value.iter().flat_map(|value| value.lines()).enumerate() {
            text += &format!("  {:5}  {}\n", if index == 0 { label } else { "" }, printable(line));
        }
    }
    text
}
