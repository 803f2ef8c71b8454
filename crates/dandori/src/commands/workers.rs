//! `dandori workers`.

use comfy_table::{Table, presets};
use dandori_engine::FunctionLoad;
use dandori_server::rest::workers::{Function, Functions};
use serde_json::json;

use crate::Verdict;
use crate::client::Client;
use crate::context::{Context, printable};

pub fn run(context: &Context) -> anyhow::Result<Verdict> {
    let client = Client::new(context)?;
    let answer: Functions = context.block_on(client.get(&["workers"], &json!({})))?;
    context.print(&answer, |answer| match answer.functions.is_empty() {
        true => "The server has no functions.".to_owned(),
        false => Vec::from_iter(answer.functions.iter().map(describe)).join("\n"),
    })?;
    Ok(Verdict::Yes)
}

fn describe(Function { name, server_slots, waiting, workers }: &Function) -> String {
    let more = if *waiting >= FunctionLoad::MOST_WAITING { " or more" } else { "" };
    let summary = format!(
        "{}  (slots on the server: {server_slots}, workers: {}, calls waiting: {waiting}{more})",
        printable(name),
        workers.len(),
    );
    if workers.is_empty() {
        return summary;
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(["WORKER", "RUNNING", "ANSWERED", "JOINED"]);
    for worker in workers {
        let limit =
            if worker.leaving { ", leaving".into() } else { format!(" of {}", worker.slots) };
        table.add_row([
            printable(&worker.name),
            format!("{}{limit}", worker.running),
            worker.answered.to_string(),
            worker.joined.format("%F %T UTC").to_string(),
        ]);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    format!("{summary}\n{}", table.trim_fmt())
}
