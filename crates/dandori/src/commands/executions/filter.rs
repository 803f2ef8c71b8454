//! The options that choose executions.

use dandori_server::rest::views::{Filter, Moment};

/// What can be asked of any execution.
#[derive(clap::Args)]
#[group(id = "any", multiple = true)]
pub struct Any {
    /// Only this machine's
    #[arg(long)]
    machine: Option<String>,
    /// Only those with this text in their input, output, error or cause
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only names that start like this
    #[arg(long, value_name = "PREFIX")]
    name: Option<String>,
    /// Only those started since then: 2h, 2026-06-01 or 2026-06-01T01:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Only those started by then
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// The children of a Map Run instead
    #[arg(long, value_name = "ARN", conflicts_with = "machine")]
    map_run: Option<String>,
}

/// What can be asked of how an execution ended.
#[derive(clap::Args, Default)]
#[group(id = "ended", multiple = true)]
pub struct Ended {
    /// running, succeeded, failed, timed-out or aborted
    #[arg(long)]
    status: Option<String>,
    /// Only those that failed, timed out or were stopped in this state
    #[arg(long)]
    state: Option<String>,
    /// Only those that ended with this error
    #[arg(long)]
    error: Option<String>,
    /// Only those that ended since then
    #[arg(long, value_name = "TIME")]
    ended_since: Option<Moment>,
}

/// `named` is a machine that was given without `--machine`.
pub fn of(named: Option<String>, any: Any, ended: Ended) -> Filter {
    let Any { machine, search, name, since, until, map_run } = any;
    let Ended { status, state, error, ended_since } = ended;
    Filter {
        machine: named.or(machine),
        map_run,
        status,
        name,
        search,
        state,
        error,
        since,
        until,
        ended_since,
        ..Filter::default()
    }
}
