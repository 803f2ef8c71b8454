//! Copying a dataset to a folder of the server's: the plan, and the syncs under way.

use dandori_catalog::questions::sync::{Amount, SyncAnswer, SyncRequest};
use dandori_catalog::questions::syncs::{SyncState, SyncsAnswer, WatchedSync};
use maud::{Markup, html};

use super::{Catalog, refusal};
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone, figure};
use crate::{charts, format};

impl Catalog {
    /// The form, and once it names a dataset and a folder, what a sync would do.
    pub fn sync_plan(
        &self,
        request: &SyncRequest,
        plan: Option<Result<&SyncAnswer, &str>>,
    ) -> Page {
        let here = Address::new(link::SYNC, request);
        let body = html! {
            form #filters .filters action=(here.path) {
                (here.without(&["dataset", "path", "glob", "delete"]).hidden())
                @if let Some(pin) = &request.pin { label { span { "From the pin" } input value=(pin) readonly; } }
                (here.wide_input("Dataset", "dataset", "Its name"))
                (here.wide_input("Folder on the server", "path", "/scratch/my-dataset"))
                (here.input("Only files named", "glob", "*"))
                (here.tick("Remove other files", "delete"))
                button { "Show the plan" }
            }
            @match plan {
                Some(Ok(plan)) => (self.plan(&here, plan)),
                Some(Err(message)) => (refusal(message)),
                None => section.card { (parts::empty("Copy a dataset", html! {
                    p { "Name a dataset, and a folder in one of the server's " code { "[catalog] sync_folders" } ". You see what would be fetched before anything changes." }
                })) },
            }
        };
        self.page("Sync", &here, plan.and_then(Result::ok).map(|plan| plan.snapshot), body)
    }

    fn plan(&self, here: &Address, plan: &SyncAnswer) -> Markup {
        let [needed, free] = [plan.needed.bytes, plan.available.bytes].map(format::size);
        let start = html! {
            // What starts is the plan on the screen, so the script refuses once the form above differs.
            form method="post" action=(link::SYNC) data-planned {
                (self.as_shown(here, plan.snapshot).hidden())
                button.primary disabled[!plan.fits] { "Start this sync" }
            }
        };
        let title = html! { code { (plan.prefix) } " to " code { (plan.path) } };
        html! {
            @if !plan.fits { (parts::banner(Tone::Bad, html! { strong { "It does not fit." } " It needs " (needed) " and " (format::counted(plan.needed.inodes.unwrap_or(0), "inode")) ", and there are " (free) " free." })) }
            @if let Some(reason) = &plan.unread_quota { (parts::banner(Tone::Warn, html! { "A quota could not be read: " (reason) "." })) }
            dl.figures {
                (files("To fetch", plan.planned))
                (files("Already there", plan.present))
                (files("To remove", plan.removed))
                (files("Cannot be copied", plan.missing))
                @if let Some(cost) = &plan.cost {
                    (figure("Cost", html! {
                        (format::money(cost.requests + cost.retrieval, &cost.currency)) " "
                        small { "and " (format::money(cost.transfer, &cost.currency)) " if it leaves AWS" }
                    }))
                }
            }
            (parts::card(title, start, keys(plan)))
        }
    }

    /// The syncs of this server, which the page follows while any is running.
    pub fn syncs(&self, answer: &SyncsAnswer) -> Page {
        let here = Address::new(link::SYNCS, &());
        let body = html! {
            .heading.level {
                span.soft { "The syncs that this server has run since it started, for people and for workflows. Four run at once, and others appear when their turn comes." }
                @if self.viewer.is_admin { a.button.primary href=(link::SYNC) { "New sync" } }
            }
            @if answer.syncs.is_empty() { section.card { (parts::empty("No syncs yet", html! {})) } }
            @for sync in &answer.syncs { div id={ "sync-" (sync.id) } { (self.progress(sync)) } }
        };
        self.page("Syncs", &here, None, body).live(answer.syncs.iter().any(|it| it.ended.is_none()))
    }

    fn progress(&self, sync: &WatchedSync) -> Markup {
        let (tone, state) = match sync.state {
            SyncState::Planning => (Tone::Busy, "Planning"),
            SyncState::Copying => (Tone::Busy, "Copying"),
            SyncState::Whole => (Tone::Good, "Whole"),
            SyncState::NotWhole => (Tone::Bad, "Not whole"),
            SyncState::Stopped => (Tone::Quiet, "Stopped"),
            SyncState::Failed => (Tone::Bad, "Failed"),
        };
        let title =
            html! { (parts::badge(tone, state)) " " (sync.dataset) " to " code { (sync.path) } };
        let aside = html! {
            span.soft { "Started " (format::ago(sync.started, self.viewer.now)) }
            @if sync.ended.is_none() && self.viewer.can_write {
                form method="post" action=(link::STOP_SYNC) { input type="hidden" name="id" value=(sync.id); button.danger { "Stop" } }
            }
        };
        let content = html! {
            .pad.stack {
                @if let Some(planned) = sync.planned_bytes {
                    (charts::bar([(sync.fetched_bytes, tone.class())], planned, true))
                    p { (format::size(sync.fetched_bytes)) " of " (format::size(planned)) " fetched" span.soft { (self.pace(sync, planned)) } }
                } @else if sync.ended.is_none() {
                    p.soft { "Comparing the dataset with what the folder holds." }
                }
                @if let Some(answer) = sync.answer.as_ref().filter(|it| it.fits && it.removed.objects > 0) {
                    p { (format::counted(answer.removed.objects, "other file")) " removed" }
                }
                @if let Some(error) = &sync.error { p.long { (error) } }
                @if sync.answer.as_ref().is_some_and(|answer| !answer.fits) { p { "It did not fit, so nothing was changed." } }
            }
            @if let Some(answer) = sync.answer.as_ref().filter(|it| it.missing.objects > 0) { (keys(answer)) }
        };
        parts::card(title, aside, content)
    }

    /// The average rate, and the time left at that rate.
    fn pace(&self, sync: &WatchedSync, planned: u64) -> String {
        let Some(since) = sync.copying_since.filter(|_| sync.fetched_bytes > 0) else {
            return String::new();
        };
        let seconds = (sync.ended.unwrap_or(self.viewer.now) - since).as_seconds_f64().max(0.001);
        let rate = sync.fetched_bytes as f64 / seconds;
        let mut pace = format!(" · {} a second", format::size(rate as u64));
        if sync.ended.is_none() {
            let left = planned.saturating_sub(sync.fetched_bytes) as f64 / rate;
            pace += &format!(" · {} left", format::span((left * 1000.0) as i64));
        }
        pace
    }
}

fn files(name: &str, amount: Amount) -> Markup {
    figure(
        name,
        html! { (format::counted(amount.objects, "file")) " " small { (format::size(amount.bytes)) } },
    )
}

/// The first keys that are missing, or that a plan would fetch or remove.
fn keys(answer: &SyncAnswer) -> Markup {
    if answer.objects.is_empty() {
        let is_empty = answer.present.objects == 0;
        let title = if is_empty { "No file matches" } else { "The folder is up to date" };
        return parts::empty(title, html! {});
    }
    let proposed = if answer.dry_run { answer.planned.objects + answer.removed.objects } else { 0 };
    let all = answer.missing.objects + proposed;
    let head = html! { th { "Key" } th.number { "Size" } th { "Outcome" } };
    let rows = html! {
        @for line in &answer.objects {
            @let outcome = serde_json::to_value(line.outcome).unwrap_or_default();
            tr {
                td.long { (line.key) }
                td.number { (format::size(line.size)) }
                td.long { (format::words(outcome.as_str().unwrap_or_default())) @if let Some(reason) = &line.reason { " " small { (reason) } } }
            }
        }
    };
    html! {
        (parts::table("Keys", head, rows))
        @if all > answer.objects.len() as u64 {
            footer { span.long {
                "The first " (answer.objects.len()) " of " (format::count(all)) "."
                @if let Some(list) = &answer.missing_list { " Every missing object is listed in " code { (list) } "." }
            } }
        }
    }
}
