//! One state evaluated against its input. A visit changes nothing: it says what should happen.

mod begin;
mod context;
mod data;
mod exit;
mod map;
mod settings;

use std::cell::Cell;

use dandori_asl::{Data, EvalError, Failure, Payload, QueryLanguage, State};
use serde_json::Value;

pub(crate) use self::begin::{Action, TaskPlan};
pub use self::context::Moment;
pub(crate) use self::context::{Inspector, MapItem, STATE_DATA, Scopes};
pub(crate) use self::exit::{Exit, total_size};
pub(crate) use self::map::{MapStart, Tolerance};
use crate::random::Random;
use crate::thrown::{DATA_LIMIT, Origin, QUERY, Thrown};
use crate::{Attempt, Identity, World};

/// The most characters that AWS allows in a cause.
const CAUSE_CHARS: usize = 32_768;

/// A state, its raw input, and all else that its expressions can see.
#[derive(Clone, Copy)]
pub(crate) struct Visit<'a> {
    pub state: &'a State,
    pub input: &'a Payload,
    pub identity: &'a Identity,
    pub world: &'a World<'a>,
    pub moment: Moment,
    pub scopes: Scopes<'a>,
    pub random: &'a Random,
    /// Adds up the work that its expressions do.
    pub work: &'a Cell<usize>,
    /// Whose token `$$.Task.Token` is.
    pub attempt: Option<Attempt>,
    /// Set only while an `ItemSelector` is evaluated.
    pub item: Option<MapItem<'a>>,
    /// Set only by TestState.
    pub inspector: Option<&'a Inspector>,
}

impl Visit<'_> {
    fn is_jsonata(&self) -> bool {
        self.state.language == QueryLanguage::Jsonata
    }

    /// Words an evaluation's failure as AWS does. TestState has no events to point to.
    fn throw(&self, mut error: EvalError) -> Thrown {
        if self.inspector.is_none() && error.error != EvalError::CONFLICT {
            error.message = format!(
                "An error occurred while executing the state '{}' (entered at the event id #{}). {}",
                self.state.name, self.moment.entered_event, error.message
            );
        }
        self.throw_plainly(error)
    }

    /// The same, for the causes that do not name their state.
    fn throw_plainly(&self, error: EvalError) -> Thrown {
        let mut cause = error.message;
        if let Some((end, _)) = cause.char_indices().nth(CAUSE_CHARS) {
            cause.truncate(end);
        }
        let origin = match error.error {
            QUERY => Origin::Query { location: error.location, previous_event: None },
            DATA_LIMIT => Origin::Oversize,
            _ => Origin::Reported,
        };
        Thrown { failure: Failure::new(error.error, cause), origin }
    }

    /// A `States.Runtime` failure of this state.
    pub fn throw_runtime(&self, message: impl Into<String>) -> Thrown {
        self.throw(EvalError::runtime(message))
    }

    /// Shows TestState a value, under its name in `inspectionData`.
    fn inspect(&self, name: &str, value: impl FnOnce() -> Value) {
        if let Some(inspector) = self.inspector {
            inspector.notes.borrow_mut().set(name, value());
        }
    }

    /// Shows TestState a step that only JSONPath states have.
    fn inspect_step(&self, name: &str, data: &Data) {
        if !self.is_jsonata() {
            self.inspect(name, || data.text().into());
        }
    }
}
