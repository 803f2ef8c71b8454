//! `dandori jobs`.

use dandori_engine::{JobQuery, JobSummary, Jobs, QueueSummary};

use super::executions;
use crate::Verdict;
use crate::client::Client;
use crate::context::{Context, printable, table};

const EXAMPLES: &str = "\
Examples:
  dandori jobs                          The queues, and every job that is not over
  dandori jobs --queue gpu
  dandori jobs train:monday --logs      One execution's jobs, with the ends of their logs";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List this execution's jobs, ended ones too: an ARN, or MACHINE:NAME
    execution: Option<String>,
    /// Only the jobs of this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Show the end of each job's log
    #[arg(long)]
    logs: bool,
    /// At most this many jobs, up to 1000 [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let (client, Args { execution, queue, logs, limit }) = (Client::new(context)?, args);
    context.block_on(async {
        let execution = match execution {
            Some(name) => Some(executions::find_arn(context, name).await?),
            None => None,
        };
        let query = JobQuery { execution, queue, logs, limit };
        context.print(&client.get(&["jobs"], &query).await?, text)
    })?;
    Ok(Verdict::Yes)
}

fn text(Jobs { queues, jobs, total }: &Jobs) -> String {
    let mut parts = vec![
        if queues.is_empty() { "No queues.".to_owned() } else { queue_table(queues) },
        if jobs.is_empty() { "No jobs.".to_owned() } else { job_table(jobs) },
    ];
    if *total > jobs.len() {
        parts.push(format!("These are {} of {total}: raise --limit.", jobs.len()));
    }
    for JobSummary { job, log, .. } in jobs {
        if let Some(log) = log.as_ref().filter(|log| !log.is_empty()) {
            let lines = Vec::from_iter(log.lines().map(printable)).join("\n");
            parts.push(format!("==> {} {} <==\n{lines}", printable(&job.name), job.id));
        }
    }
    parts.join("\n\n")
}

fn queue_table(queues: &[QueueSummary]) -> String {
    let row = |queue: &QueueSummary| {
        [
            queue.name.clone(),
            queue.runner.clone(),
            queue.place.clone().unwrap_or_default(),
            queue.running.to_string(),
            queue.waiting.to_string(),
            queue.trouble.clone().unwrap_or_default(),
        ]
    };
    table(["QUEUE", "RUNNER", "PLACE", "RUNNING", "WAITING", "TROUBLE"], queues.iter().map(row))
}

fn job_table(jobs: &[JobSummary]) -> String {
    let row = |JobSummary { execution_arn, job, .. }: &JobSummary| {
        let progress = job.array.map(|it| format!(" {}/{}", it.succeeded + it.failed, it.size));
        // A Map Run's child, whose machine has a label, is found only by its ARN.
        let short = execution_arn.splitn(7, ':').nth(6).filter(|it| !it.contains('/'));
        [
            job.name.clone(),
            job.queue.clone(),
            job.scheduler_id.clone().unwrap_or_else(|| job.id.clone()),
            job.status.as_str().to_owned() + &progress.unwrap_or_default(),
            short.unwrap_or(execution_arn).to_owned(),
            job.reason.clone().unwrap_or_default(),
        ]
    };
    table(["JOB", "QUEUE", "ID", "STATUS", "EXECUTION", "REASON"], jobs.iter().map(row))
}
