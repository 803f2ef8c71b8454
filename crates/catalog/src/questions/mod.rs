//! The questions that users ask of the catalog, each one typed request and one typed answer.
//!
//! A request is at once a command's arguments, a query string and a task's parameters, so an option
//! exists everywhere or nowhere. To add a question, implement [`Question`] and name it in
//! [`visit_all`]: REST, its OpenAPI document and the workflow tasks follow from that list.

pub mod breakdown;
mod caller;
pub mod check;
mod classes;
pub mod cost;
pub mod datasets;
pub mod diff;
pub mod du;
mod error;
mod export;
pub mod find;
pub mod fit;
pub mod history;
pub mod ls;
mod measure;
mod names;
mod page;
pub mod pins;
mod quota;
pub mod refresh;
mod request;
mod service;
pub mod setup;
pub mod sources;
mod spelling;
pub mod sql;
pub mod sync;
pub mod syncs;
mod table;
mod values;
mod view;

use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

pub use self::caller::Caller;
pub use self::classes::Move;
pub use self::error::{Error, ErrorKind, Result};
pub use self::export::{Tables, in_full};
pub use self::names::{qualified_name, split_qualified_name};
pub use self::service::{Service, Settings};
pub use self::table::{
    Cell, Table, counted, readable_age, readable_count, readable_money, readable_size,
};
pub use self::values::{Change, ClassUsage, FoundObject, Order, Size, Usage, When};
use crate::memo;

/// A request, and how to answer it.
pub trait Question: Serialize + DeserializeOwned + ToSchema + Clone + Send + 'static {
    /// The name of its command, route and task.
    const NAME: &'static str;
    /// Whether asking it changes the catalog. Asking twice is harmless either way.
    const WRITES: bool = false;
    /// Whether it moves objects' data, which may take hours. Those wait only for each other.
    const COPIES: bool = false;
    type Answer: Answer;

    /// Blocks until the answer is known; [`Service::ask`] does not.
    fn answer(self, service: &Service) -> Result<Self::Answer>;

    /// If it would get a page by default, the same question for as many rows as an answer can hold.
    fn unlimited(&self) -> Option<Self> {
        None
    }

    /// Its rows, all of them unless it states a limit. This blocks, and so does the iterator.
    fn export(self, service: &Service) -> Result<Tables> {
        export::at_once(self, service)
    }
}

/// What a question comes back with.
pub trait Answer: Serialize + DeserializeOwned + ToSchema + Send + 'static {
    /// Its rows.
    fn table(&self) -> Table;

    /// Whether a limit cut rows off.
    fn has_more(&self) -> bool {
        false
    }

    /// Why rows that were asked for are missing, if any are.
    fn gap(&self) -> Option<String> {
        None
    }
}

/// Something that is done once for each question.
pub trait Visitor {
    /// Does it for `Q`.
    fn visit<Q: Question>(&mut self);
}

/// Shows every question to `visitor`.
pub fn visit_all(visitor: &mut impl Visitor) {
    visitor.visit::<refresh::RefreshRequest>();
    visitor.visit::<refresh::ScanRequest>();
    visitor.visit::<sources::SourcesRequest>();
    visitor.visit::<sources::MarkRequest>();
    visitor.visit::<sources::ForgetRequest>();
    visitor.visit::<datasets::DatasetsRequest>();
    visitor.visit::<du::DuRequest>();
    visitor.visit::<ls::LsRequest>();
    visitor.visit::<breakdown::BreakdownRequest>();
    visitor.visit::<find::FindRequest>();
    visitor.visit::<history::HistoryRequest>();
    visitor.visit::<diff::DiffRequest>();
    visitor.visit::<check::CheckRequest>();
    visitor.visit::<check::accept::AcceptRequest>();
    visitor.visit::<check::settings::ConfigureRequest>();
    visitor.visit::<check::settings::SettingsRequest>();
    visitor.visit::<fit::FitRequest>();
    visitor.visit::<sync::SyncRequest>();
    visitor.visit::<syncs::SyncsRequest>();
    visitor.visit::<syncs::StopSyncRequest>();
    visitor.visit::<cost::CostRequest>();
    visitor.visit::<pins::PinRequest>();
    visitor.visit::<pins::PinsRequest>();
    visitor.visit::<pins::UnpinRequest>();
    visitor.visit::<setup::SetupRequest>();
    visitor.visit::<sql::SqlRequest>();
}
