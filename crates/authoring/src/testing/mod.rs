//! Workflows' test cases: a [`Suite`] is read from YAML, each [`Case`] is [`run`] on the real
//! engine in virtual time, and [`check`] compares what happened with what was expected.

mod case;
mod check;
mod coverage;
mod matching;
mod mocks;
mod replay;
mod report;
mod run;
mod stage;

pub use case::{Case, Expectation, Mocks, Response, Responses, Suite};
pub use check::{Mismatch, check};
pub use coverage::{Coverage, Tally};
pub use mocks::Fallback;
pub use replay::replay;
pub use report::{CaseReport, Report, SuiteReport};
pub use run::{Run, run};
pub use stage::Subject;
