//! Pictures of workflows, as SVG or Mermaid, plain or coloured by an execution.
//!
//! A [`Flow`] is read from a definition's JSON rather than from the compiled machine, so that an
//! editor can draw a draft that does not validate yet.

mod condition;
mod flow;
mod layout;
mod mermaid;
mod order;
mod place;
mod reach;
mod route;
mod shapes;
mod svg;
mod text;
mod trace;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::flow::{Flow, find_state, processor};
pub use self::layout::Drawing;
pub use self::svg::STYLE;
pub use self::trace::{Iteration, Trace, Try, Visit};

/// The language of a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Svg,
    Mermaid,
}

/// A picture that stands alone.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Picture {
    pub format: Format,
    /// The content of its file.
    pub text: String,
}

impl Flow {
    /// Draws the flow, coloured by `marks` if there are any.
    pub fn picture(&self, format: Format, marks: Option<&Marks>) -> Picture {
        let text = match format {
            Format::Svg => self.draw().document(marks),
            Format::Mermaid => self.mermaid(marks),
        };
        Picture { format, text }
    }
}

/// How a state fared. When a state ran several times, the greatest outcome colours it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Succeeded,
    /// Cut short by a stop, or by a failure in another branch.
    Aborted,
    /// It failed, and a catcher took over.
    Caught,
    Failed,
    Running,
}

impl Outcome {
    /// The word for this outcome, which is also its CSS class.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Aborted => "aborted",
            Self::Caught => "caught",
            Self::Failed => "failed",
            Self::Running => "running",
        }
    }
}

/// What an execution did, as far as a picture shows it.
#[derive(Clone, Debug, Default)]
pub struct Marks<'a> {
    /// The outcome and number of visits of each state that was entered.
    pub states: HashMap<&'a str, (Outcome, usize)>,
    /// For each state, the states that were entered straight after it.
    pub taken: HashMap<&'a str, Vec<&'a str>>,
}

impl Marks<'_> {
    /// How `state` fared, if it was entered.
    pub fn outcome(&self, state: &str) -> Option<Outcome> {
        self.states.get(state).map(|&(outcome, _)| outcome)
    }

    fn took(&self, from: &str, to: &str) -> bool {
        self.taken.get(from).is_some_and(|next| next.contains(&to))
    }
}

#[cfg(test)]
mod tests;
