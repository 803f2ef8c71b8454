//! The page of workers.

use super::extract::Who;
use super::reply::{self, Reply};
use crate::App;

pub(super) async fn list(app: App, Who(viewer): Who) -> Reply {
    reply::show(dandori_console::workers::list(viewer, &app.engine.functions().await?))
}
