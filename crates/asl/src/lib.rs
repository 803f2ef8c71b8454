//! Parses, validates and compiles the Amazon States Language, with its expression languages.
//!
//! [`Definition::compile`] turns text into an immutable model, or reports every problem in it. The
//! model's [`Template`]s, [`Path`]s and [`Condition`]s evaluate against a [`Scope`]. Nothing here
//! knows about executions, reads a clock for a result, or does I/O. A program that runs others'
//! definitions should install a [`sandbox`].
//!
//! ```
//! use dandori_asl::{Code, Definition};
//!
//! let text = r#"{"StartAt": "Load", "States": {
//!     "Load": {"Type": "Pass", "Next": "Shipp"},
//!     "Ship": {"Type": "Succeed"}
//! }}"#;
//! let problems = Definition::compile(text).unwrap_err();
//! assert_eq!(problems[0].code, Code::MissingTransitionTarget);
//! assert_eq!(problems[0].help.as_deref(), Some("did you mean 'Ship'?"));
//!
//! let definition = Definition::compile(&text.replace("Shipp", "Ship")).unwrap();
//! let first = &definition[definition.root.start];
//! assert_eq!(first.next, definition.find("Ship").map(|state| state.id));
//! ```

mod compile;
mod condition;
mod cursor;
mod data;
mod diagnostic;
mod edition;
mod error;
mod intrinsic;
mod java;
mod json;
mod json_tree;
mod jsonata;
mod measure;
mod model;
mod path;
mod payload;
mod pieces;
mod place;
mod scope;
pub mod sdk;
mod services;
pub mod source;
mod template;
mod warnings;
mod wording;

pub use compile::optimized_integrations;
pub use condition::{Condition, parse_timestamp};
pub use cursor::SyntaxError;
pub use data::{Data, Document};
pub use diagnostic::{Code, Diagnostic, Severity};
pub use edition::Edition;
pub use error::EvalError;
pub use json::{MAX_DEPTH, as_text, closest, describe_json_error, equal as json_equal};
pub use jsonata::sandbox;
pub use model::*;
pub use path::Path;
pub use payload::*;
pub use pieces::Piece;
pub use scope::{Environment, Scope};
pub use services::{Objection, Services};
pub use template::{Assign, Computed, PathFilter, ResultPath, Setting, Template};
pub use wording::*;
