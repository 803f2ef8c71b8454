//! What a workflow costs on AWS, and how it could cost less.
//!
//! A [`Usage`] is measured from a history or estimated from a definition. [`Prices`] turn it into
//! dollars, and [`advise`] finds savings. Only Step Functions' own charges are counted.

mod advice;
mod estimate;
mod prices;
mod recorded;
mod usage;

pub use advice::{Advice, advise, express_obstacles};
pub use estimate::Assumptions;
pub use prices::{Prices, Quote};
pub use usage::{Children, StateUsage, Usage};
