//! How a worker that joins is handed to whoever has calls for it.

use std::num::NonZeroU16;

use futures::future::BoxFuture;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

/// A worker that asks for a function's calls.
#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub function: String,
    /// What it is called in listings and errors.
    pub name: String,
    /// How many calls it takes at once.
    #[param(value_type = u16, minimum = 1)]
    pub slots: NonZeroU16,
}

/// Sends a worker its calls, for as long as the future that it returns is run.
pub type Employ = Box<dyn Fn(Join, TokioIo<Upgraded>) -> BoxFuture<'static, ()> + Send + Sync>;
