//! The web console: answers in, HTML and SVG out.
//!
//! Each page is a function from a request and its answers to a [`Page`]. Nothing here reads a clock,
//! a store or a socket, and all text is escaped by `maud` on its way out.
//!
//! ```
//! let page = dandori_console::notice("Not found", "There is no machine <orders>.");
//! assert!(page.render(None).contains("There is no machine &lt;orders&gt;."));
//! ```

mod account;
pub mod assets;
pub mod audit;
pub mod catalog;
mod charts;
mod code;
mod controls;
pub mod execution;
mod format;
mod glyph;
mod graph;
pub mod jobs;
pub mod json;
pub mod link;
pub mod listing;
pub mod map_run;
mod page;
mod parts;
pub mod recovery;
pub mod workers;
pub mod workflows;

pub use self::account::Account;
pub use self::page::{Page, Viewer, confirmation, logged_out, notice};
