//! How the answers of `sync` and `syncs` read in a terminal.

use dandori_catalog::questions::sync::{Amount, SyncAnswer, SyncCost};
use dandori_catalog::questions::syncs::SyncsAnswer;
use dandori_catalog::questions::{Answer, counted, readable_count, readable_money, readable_size};

use super::Show;
use super::grid::Column::{Always, IfAny};
use super::grid::draw;
use super::show::{report, unread_quota};
use crate::context::printable;

impl Show for SyncAnswer {
    fn show(&self) -> String {
        let layout = [
            Always("key", "KEY"),
            Always("size", "SIZE"),
            Always("outcome", "OUTCOME"),
            IfAny("reason", "REASON"),
        ];
        let table =
            if self.objects.is_empty() { String::new() } else { draw(&self.table(), &layout) };
        let is_done = self.fits && !self.dry_run;
        let mut lines = vec![
            amount("Already there", self.present),
            if is_done {
                amount("Fetched", self.fetched)
            } else {
                amount("To fetch", self.planned)
            },
        ];
        let removal = if is_done { "Removed" } else { "To remove" };
        for (label, some) in [(removal, self.removed), ("Missing", self.missing)] {
            lines.extend((some.objects > 0).then(|| amount(label, some)));
        }
        lines.extend(self.cost.as_ref().filter(|_| self.dry_run).map(cost));
        if self.unchecked > 0 {
            let files = counted(self.unchecked, "file");
            lines.push(format!("Checked by size alone, for want of a checksum: {files}"));
        }
        lines.push(outcome(self));
        report(table, lines, self.snapshot)
    }

    fn remark(&self) -> Option<String> {
        let proposed = if self.dry_run { self.planned.objects + self.removed.objects } else { 0 };
        let is_cut = self.missing.objects + proposed > self.objects.len() as u64;
        is_cut.then(|| match &self.missing_list {
            Some(list) => format!("Every missing object is listed in {}.", printable(list)),
            None => "There is more: raise --limit, or use --csv.".to_owned(),
        })
    }

    /// A dry run is a question about the plan, unless it verifies.
    fn verdict(&self) -> bool {
        self.whole || self.dry_run && !self.verified && self.fits && self.missing.objects == 0
    }
}

impl Show for SyncsAnswer {
    fn show(&self) -> String {
        if self.syncs.is_empty() {
            return "The server has run no sync since it started.".into();
        }
        let layout = [
            Always("id", "ID"),
            Always("dataset", "DATASET"),
            Always("path", "FOLDER"),
            Always("state", "STATE"),
            Always("fetched_bytes", "FETCHED"),
            IfAny("planned_bytes", "OF"),
            IfAny("error", "ERROR"),
        ];
        draw(&self.table(), &layout)
    }
}

fn amount(label: &str, Amount { objects, bytes }: Amount) -> String {
    format!("{label}: {}, {}", counted(objects, "file"), readable_size(bytes))
}

fn cost(cost: &SyncCost) -> String {
    let [reading, transfer] = [cost.requests + cost.retrieval, cost.transfer].map(readable_money);
    let currency = printable(&cost.currency);
    format!(
        "Cost in {currency}: {reading} for requests and retrieval, and {transfer} more if it leaves AWS"
    )
}

fn outcome(answer: &SyncAnswer) -> String {
    let SyncAnswer { needed, available, .. } = answer;
    let [bytes, free] = [needed.bytes, available.bytes].map(readable_size);
    let [inodes, free_inodes] =
        [needed.inodes, available.inodes].map(|it| readable_count(it.unwrap_or(0)));
    if needed.bytes > available.bytes {
        format!("Does not fit: it needs {bytes}, and there are {free}")
    } else if !answer.fits {
        format!("Does not fit: it needs {inodes} inodes, and there are {free_inodes}")
    } else if answer.whole {
        "The copy is whole".to_owned()
    } else if answer.dry_run {
        let fits = || format!("Fits: it needs {bytes}, and there are {free}");
        answer.unread_quota.as_deref().map_or_else(fits, unread_quota)
    } else {
        "The copy is not whole".to_owned()
    }
}
