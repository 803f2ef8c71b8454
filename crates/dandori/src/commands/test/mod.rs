//! `dandori test`

pub mod suite;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, anyhow, bail, ensure};
use dandori_authoring::history::History;
use dandori_authoring::testing::{
    self, CaseReport, Coverage, Mismatch, Report, Run, Suite, SuiteReport,
};
use futures::{StreamExt, stream};

use self::suite::Prepared;
use crate::context::{Context, printable};
use crate::{Verdict, definition};

const SUITES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dandori test
  dandori test order.asl.yaml --case declined
  dandori test workflows --junit report.xml --require-coverage
  dandori test order.asl.json --mock-config MockConfigFile.json
  dandori test --from-history history.json order.asl.yaml > incident.test.yaml")]
pub struct Args {
    /// Case files (NAME.test.yaml), their definitions, or folders to search [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    definition: definition::Options,
    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// A Step Functions Local mock file; for a definition with no case file, runs its test cases
    #[arg(long, value_name = "FILE")]
    mock_config: Option<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Fail if a state, Choice rule or catcher is not reached
    #[arg(long)]
    require_coverage: bool,
    /// Print a case file made from the output of `aws stepfunctions get-execution-history`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["case", "mock_config", "junit", "require_coverage"])]
    from_history: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    if let Some(file) = &args.from_history {
        io::stdout().write_all(replay(file, &args)?.as_bytes())?;
        return Ok(Verdict::Yes);
    }
    let mut suites = Vec::new();
    for path in suite::find(&args.paths)? {
        let mut prepared = Prepared::load(&path, &args.definition, args.mock_config.as_deref())?;
        prepared
            .cases
            .retain(|case| args.case.as_ref().is_none_or(|text| case.name.contains(text)));
        suites.extend((!prepared.cases.is_empty()).then_some(prepared));
    }
    if suites.is_empty() {
        bail!("no case's name contains {:?}", args.case.unwrap_or_default());
    }
    let report = context.block_on(async { Ok(Report::new(run_all(&suites).await)) })?;
    if let Some(file) = &args.junit {
        std::fs::write(file, report.junit())
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    context.print(&report, |report| {
        report.lines().iter().map(|line| printable(line) + "\n").collect()
    })?;
    let is_covered =
        !args.require_coverage || report.suites.iter().all(|suite| suite.coverage.is_complete());
    if !is_covered {
        eprintln!("some states, Choice rules or catchers were not reached");
    }
    Ok((report.failed == 0 && is_covered).into())
}

fn replay(file: &Path, args: &Args) -> anyhow::Result<String> {
    ensure!(args.paths.len() <= 1, "--from-history takes one definition at most");
    let (path, options) = (args.paths.first(), &args.definition);
    let loaded = path.map(|path| options.with_stand_ins().load(path)).transpose()?;
    let suite = Suite {
        definition: path.map(|path| path.display().to_string()),
        machine: options.machine.clone(),
        set: options.values.iter().cloned().collect(),
        ..Suite::default()
    };
    testing::replay(read_history(file)?, suite, loaded.as_ref().map(|it| &*it.definition))
        .map_err(|problem| anyhow!("cannot replay {}: {problem}", file.display()))
}

/// Reads a file of what `aws stepfunctions get-execution-history` printed.
pub fn read_history(file: &Path) -> anyhow::Result<History> {
    let text = std::fs::read_to_string(file).map_err(|error| error.to_string());
    text.and_then(|text| History::parse(&text))
        .map_err(|problem| anyhow!("cannot read {}: {problem}", file.display()))
}

/// Case files of one definition count towards each other's coverage.
async fn run_all(suites: &[Prepared]) -> Vec<SuiteReport> {
    let results = stream::iter(suites).map(run_suite).buffered(SUITES_AT_ONCE);
    let (cases, runs): (Vec<_>, Vec<_>) = results.unzip().await;
    let report = |(suite, cases): (&Prepared, _)| {
        let alike =
            suites.iter().zip(&runs).filter(|(it, _)| it.subject.text == suite.subject.text);
        let coverage = Coverage::of(&suite.subject.definition, alike.flat_map(|(_, runs)| runs));
        SuiteReport { file: suite.file.display().to_string(), cases, coverage }
    };
    suites.iter().zip(cases).map(report).collect()
}

async fn run_suite(suite: &Prepared) -> (Vec<CaseReport>, Vec<Run>) {
    let (mut cases, mut runs) = (Vec::new(), Vec::new());
    for case in &suite.cases {
        let started = Instant::now();
        let run = suite.run(case).await;
        cases.push(CaseReport {
            name: case.name.clone(),
            status: run.as_ref().ok().map(|run| run.execution.summary.status.as_str()),
            seconds: started.elapsed().as_secs_f64(),
            mismatches: match &run {
                Ok(run) => testing::check(&case.expect, run),
                Err(problem) => vec![Mismatch::new(problem)],
            },
        });
        runs.extend(run);
    }
    (cases, runs)
}
