//! The pages of state machines.

pub mod editor;
mod list;
mod machine;
pub mod trial;

pub use self::list::{ListQuery, PAGE_ROWS, RECENT_RUNS, list};
pub use self::machine::{MachineQuery, Tab, TabContent, machine};

fn kind(express: bool) -> &'static str {
    if express { "Express" } else { "Standard" }
}
