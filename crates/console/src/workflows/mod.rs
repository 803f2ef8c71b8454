//! The pages of state machines.

mod attention;
pub mod editor;
mod list;
mod machine;
mod query;
pub mod trial;

pub use self::attention::{Attention, CatalogHealth};
pub use self::list::{PAGE_ROWS, RECENT_RUNS, Row, list};
pub use self::machine::{MachineQuery, Tab, TabContent, machine};
pub use self::query::ListQuery;

fn kind(express: bool) -> &'static str {
    if express { "Express" } else { "Standard" }
}
