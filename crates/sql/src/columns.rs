//! The columns that several tables have, and what builds them.

use std::sync::Arc;

use dandori_catalog::questions::{self, ErrorKind};
use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::arrow::error::ArrowError;

pub const DATASET: &str = "dataset";

pub const SOURCE: &str = "source";

pub fn texts<'a>(values: impl Iterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(values))
}

pub fn failed(error: ArrowError) -> questions::Error {
    ErrorKind::Failed.because(error)
}
