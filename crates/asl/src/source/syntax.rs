//! What the JSON and YAML readers share: how strict to be, and where values are.

use std::collections::HashMap;
use std::ops::Range;

/// How much a file's syntax is forgiven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Nothing, as by the Step Functions API.
    #[default]
    Strict,
    /// What CloudFormation and SAM forgive: the last of repeated keys counts, and JSON may be
    /// anything that is YAML, such as a list with a trailing comma.
    Lenient,
}

/// A range of bytes.
pub(super) type Span = Range<usize>;

/// Where a value and its parts are.
#[derive(Default)]
pub(super) struct Outline {
    pub key: Option<Span>,
    pub value: Span,
    pub children: HashMap<String, Outline>,
}
