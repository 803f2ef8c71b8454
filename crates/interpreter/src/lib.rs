//! The States Language as a pure function: state, a signal, the time and a seed in; events and
//! effects out.
//!
//! An [`Execution`] is a tree of [`Frame`]s, one for each branch or iteration. Two layers move it:
//!
//! - a *visit* evaluates one state's fields against its input, and changes nothing;
//! - a *stepper* applies one [`Signal`]: it visits states, moves frames on, and writes the history.
//!
//! [`TestState`] and a Map Run's [`Selector`] use visits alone, so they cannot disagree with
//! executions. Nothing here reads a clock, does I/O or waits.
//!
//! ```
//! use dandori_asl::{Definition, Payload};
//! use dandori_interpreter::{Budget, Effect, Execution, Identity, Limits, Outcome};
//! use dandori_interpreter::{Signal, Timestamp, World};
//!
//! let text = r#"{"StartAt": "Nap", "States": {"Nap": {"Type": "Wait", "Seconds": 60, "End": true}}}"#;
//! let identity = Identity {
//!     arn: "arn:aws:states:us-east-1:123456789012:execution:nap:one".into(),
//!     name: "one".into(),
//!     machine_arn: "arn:aws:states:us-east-1:123456789012:stateMachine:nap".into(),
//!     version_arn: None,
//!     alias_arn: None,
//!     role_arn: "arn:aws:iam::123456789012:role/nap".into(),
//!     express: false,
//!     input: Payload::empty(),
//!     started: Timestamp(0),
//!     processor_of: None,
//!     test_case: None,
//! };
//! let mut execution = Execution::new(Definition::compile(text).unwrap().into(), identity);
//! let mut world = World {
//!     now: Timestamp(0),
//!     seed: 7,
//!     limits: Limits::AWS,
//!     wait_scale: 1.0,
//!     budget: Budget(1024),
//!     token: &|_| String::new(),
//!     activity_exists: &|_| true,
//! };
//! execution.handle(Signal::Start, &world);
//! assert_eq!(execution.wake_at(), Some(Timestamp(60_000)));
//!
//! world.now = Timestamp(60_000);
//! let burst = execution.handle(Signal::Tick, &world);
//! assert!(matches!(burst.effects[..], [Effect::Close(Outcome::Succeeded(_))]));
//! ```

mod batch;
mod contract;
mod execution;
pub mod frame;
mod history;
mod map_run;
mod random;
mod revision;
mod stepper;
mod test_state;
mod thrown;
mod time;
mod tree;
mod visit;

pub use batch::{Batch, Misfit};
pub use contract::*;
pub use execution::Execution;
pub use frame::Frame;
pub use history::*;
pub use map_run::*;
pub use revision::Revised;
pub use test_state::{FieldValidation, Refusal, TestCall, TestHost, TestState, Tested};
pub use time::Timestamp;
pub use tree::FrameChange;
pub use visit::Moment;
