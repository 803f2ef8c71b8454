//! The page of job queues.

use dandori_engine::JobQuery;

use super::extract::{Fields, Who};
use super::reply::{self, Reply};
use crate::App;

pub(super) async fn list(app: App, Who(viewer): Who, Fields(query): Fields<JobQuery>) -> Reply {
    // The page shows no logs, so a link must not make it read them.
    let query = JobQuery { logs: false, ..query };
    reply::show(dandori_console::jobs::list(viewer, &query, &app.engine.jobs(query.clone()).await?))
}
