//! Dandori's HTTP face: the Step Functions protocol, REST, the console's routes and authentication.
//!
//! [`Server`] accepts connections. Each request passes the checks in [`auth`], and then goes either
//! straight to [`protocol::call`] or, if it is not for Step Functions, to the router.
//!
//! ```no_run
//! use dandori_server::auth::Key;
//! use dandori_server::{App, Server, Settings};
//!
//! # async fn serve(app: App) -> Result<(), Box<dyn std::error::Error>> {
//! let key = Key::read_or_create("data/key".as_ref())?;
//! let server = Server::bind(&Settings::default(), Some(key)).await?;
//! println!("listening on {}", server.url());
//! server.run(app, std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod access;
mod app;
pub mod auth;
mod bodies;
mod buffers;
mod catalog_metrics;
mod console;
mod deploy;
mod employ;
mod error;
mod front;
mod functions;
mod latest_check;
mod listener;
mod owned;
pub mod protocol;
pub mod rest;
mod roles;
mod routes;
mod services;
mod settings;
mod start_error;
mod telemetry;
mod turns;
mod wakes;

pub use self::access::{Access, Locks};
pub use self::app::{App, Shared};
pub use self::latest_check::LatestCheck;
pub use self::listener::Server;
pub use self::owned::Owned;
pub use self::settings::{ExtraKey, Settings, Tls};
pub use self::start_error::StartError;
pub use self::telemetry::record_metrics;
