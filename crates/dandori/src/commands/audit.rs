//! `dandori audit`.

use comfy_table::{Table, presets};
use dandori_catalog::questions::When;
use dandori_engine::access;
use dandori_server::rest::audit::{AuditEntries, AuditEntry, AuditFilter, ExecutionAudit};

use crate::Verdict;
use crate::client::Client;
use crate::context::{Context, local_time, printable};

const PAGE: usize = 1000;
const EXAMPLES: &str = "\
Examples:
  dandori audit --machine orders --since 2h
  dandori audit --target order-4711               Who touched this execution?
  dandori audit --who ana --action delete
  dandori audit --refused";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only keys, people and workflows with this in their name
    #[arg(long, value_name = "TEXT")]
    who: Option<String>,
    /// Only actions with this in their name, such as stop
    #[arg(long, value_name = "TEXT")]
    action: Option<String>,
    /// Only this machine and its executions
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Only targets with this in their ARN
    #[arg(long, value_name = "TEXT")]
    target: Option<String>,
    /// Only requests that were refused
    #[arg(long)]
    refused: bool,
    /// From this time or date, or so long ago, as in 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// Up to this time or date, or so long ago
    #[arg(long, value_name = "WHEN")]
    until: Option<When>,
    /// How many to list
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let Args { who, action, machine, target, refused, since, until, limit } = args;
    let filter =
        AuditFilter { who, action, machine, target, refused, since, until, ..Default::default() };
    let client = Client::new(context)?;
    context.print(&context.block_on(list(&client, filter, limit as usize))?, table)?;
    Ok(Verdict::Yes)
}

async fn list(
    client: &Client,
    mut filter: AuditFilter,
    limit: usize,
) -> anyhow::Result<AuditEntries> {
    let mut entries = Vec::new();
    loop {
        filter.limit = Some(PAGE.min(limit - entries.len()));
        let page: AuditEntries = client.get(&["audit"], &filter).await?;
        entries.extend(page.entries);
        if page.next.is_none() || entries.len() >= limit {
            return Ok(AuditEntries { entries, next: page.next });
        }
        filter.cursor = page.next;
    }
}

fn table(page: &AuditEntries) -> String {
    if page.entries.is_empty() {
        return "No entries match. (A server with --no-auth records nobody's changes.)".to_owned();
    }
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(["WHEN", "WHO", "ACTION", "TARGET", "FROM", "NOTE"]);
    for AuditEntry { at, who, address, action, target, refused, detail } in &page.entries {
        let note = if *refused { format!("refused: {detail}") } else { detail.clone() };
        let cells: [&str; 6] =
            [&local_time(*at), who, action, access::AuditEntry::short(target), address, &note];
        table.add_row(cells.map(printable));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let more = if page.next.is_some() { "\nThere are more: raise --limit." } else { "" };
    table.trim_fmt() + more
}

/// A line for each thing that somebody did to an execution.
pub fn deeds(audit: &ExecutionAudit) -> String {
    let line = |AuditEntry { at, who, action, .. }: &AuditEntry| {
        printable(&format!("{}  {} by {who}", local_time(*at), access::AuditEntry::deed(action)))
            + "\n"
    };
    let more = if audit.more { "Some earlier ones are only in `dandori audit`.\n" } else { "" };
    audit.entries.iter().map(line).collect::<String>() + more
}
