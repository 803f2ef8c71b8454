//! The server's job queues, and the jobs on them.

use dandori_engine::{JobPhase, JobQuery, JobStatus, JobSummary, Jobs, QueueSummary};
use maud::{Markup, html};
use serde_json::json;

use crate::link::{self, Address};
use crate::page::{Page, Section, Viewer};
use crate::parts::Tone;
use crate::{format, parts};

/// The queues, and the jobs that `query` asks for.
pub fn list(viewer: Viewer, query: &JobQuery, answer: &Jobs) -> Page {
    let here = Address::new(link::JOBS, query);
    let body = html! {
        (parts::heading(&[], "Jobs", html! {}, html! {}))
        @if answer.queues.is_empty() && answer.total == 0 {
            section.card { (parts::empty("This server has no job queue", html! {
                p { "With a queue in " code { "dandori.toml" } ", " code { "batch:submitJob" } " runs its jobs on Slurm, on Kubernetes or on this machine." }
                pre.code { "[queues.gpu]\nrunner = \"slurm\"\n\n[jobs.train]\ncommand = [\"python\", \"train.py\"]" }
            })) }
        } @else {
            @for queue in &answer.queues { @if let Some(trouble) = &queue.trouble {
                (parts::banner(Tone::Warn, html! {
                    strong { "The scheduler of " (queue.name) " is away or full. Its jobs are shown as they were last seen." }
                    p.long { (trouble) }
                }))
            } }
            (queues(&here, &answer.queues))
            (jobs(viewer, &here, query, answer))
        }
    };
    Page::new(Section::Jobs, "Jobs", body).live(!answer.queues.is_empty())
}

fn queues(here: &Address, queues: &[QueueSummary]) -> Markup {
    let head =
        html! { th { "Queue" } th { "Runs on" } th.number { "Running" } th.number { "Waiting" } };
    let rows = html! {
        @for queue in queues {
            tr {
                td { a href=(here.with("queue", &queue.name).href()) { (queue.name) } }
                td { (format::words(&queue.runner)) @if let Some(place) = &queue.place { span.soft { " · " (place) } } }
                td.number { (format::count(queue.running as u64)) }
                td.number { (format::count(queue.waiting as u64)) }
            }
        }
    };
    parts::card("Queues", html! {}, parts::table("Queues", head, rows))
}

fn jobs(viewer: Viewer, here: &Address, query: &JobQuery, answer: &Jobs) -> Markup {
    let title =
        if query.execution.is_some() { "Jobs of one execution" } else { "Running and waiting" };
    let aside = html! {
        @if let Some(queue) = &query.queue {
            span.soft { "Only " (queue) }
            a href=(here.without(&["queue"]).href()) { "All queues" }
        }
    };
    if answer.jobs.is_empty() {
        let advice = html! { p { "A job that has ended is shown with its execution." } };
        return parts::card(title, aside, parts::empty("No job is here", advice));
    }
    let head = html! {
        th { "Job" } th { "Status" } th { "Queue" } th { "Scheduler's id" } th { "Execution" } th.number { "Submitted" }
    };
    let rows = html! {
        @for summary in &answer.jobs {
            @let job = &summary.job;
            tr {
                td { a href=(attempt_link(summary)) { (job.name) } }
                td { (status(job)) @if let Some(reason) = &job.reason { " " small { (reason) } } }
                td { (job.queue) }
                td { (job.scheduler_id.as_deref().unwrap_or(format::UNKNOWN)) }
                td { (summary.execution_arn.splitn(7, ':').last().unwrap_or_default()) }
                td.number.soft { (format::ago(job.created, viewer.now)) }
            }
        }
    };
    let shown = answer.jobs.len();
    let more =
        (shown < JobQuery::MAX_LIMIT).then(|| here.with("limit", JobQuery::MAX_LIMIT).href());
    let body = html! {
        (parts::table(title, head, rows))
        @if answer.total > shown {
            @let summary = format!("The first {} of {}", format::count(shown as u64), format::counted(answer.total as u64, "job"));
            (parts::pager(summary, [("Show more", more), ("", None)]))
        }
    };
    parts::card(title, aside, body)
}

/// The attempt that submitted the job, on its execution's page.
fn attempt_link(summary: &JobSummary) -> String {
    let JobSummary { execution_arn: arn, state, branch, .. } = summary;
    let iteration = Some(branch).filter(|it| **it > 0);
    link::to(link::EXECUTION, &json!({"arn": arn, "state": state, "iteration": iteration}))
}

fn status(job: &JobStatus) -> Markup {
    let tone = match job.status {
        JobPhase::Submitted | JobPhase::Runnable | JobPhase::Cancelled => Tone::Quiet,
        JobPhase::Running => Tone::Busy,
        JobPhase::Succeeded => Tone::Good,
        JobPhase::Failed => Tone::Bad,
    };
    html! {
        (parts::badge(tone, format::words(job.status.as_str())))
        @if let Some(array) = job.array {
            " " (format::count(array.succeeded.into())) " of " (format::count(array.size.into())) " succeeded"
            @if array.failed > 0 { ", " (format::count(array.failed.into())) " failed" }
        }
    }
}

/// An attempt's job, for the panel of an execution's page.
pub(crate) fn of_attempt(job: &JobStatus) -> Markup {
    let queue = JobQuery { queue: Some(job.queue.clone()), ..JobQuery::default() };
    html! {
        dl #job .facts {
            dt { "Job" } dd.long { (job.name) }
            dt { "Status" } dd { (status(job)) }
            @if let Some(reason) = &job.reason { dt { "Reason" } dd.long { (reason) } }
            dt { "Queue" } dd { a href=(link::to(link::JOBS, &queue)) { (job.queue) } }
            dt { "Job id" } dd { code.long { (job.id) } }
            @if let Some(id) = &job.scheduler_id { dt { "Scheduler's id" } dd { code.long { (id) } } }
            @if job.attempt > 1 { dt { "Job's attempt" } dd { (job.attempt) } }
        }
    }
}
