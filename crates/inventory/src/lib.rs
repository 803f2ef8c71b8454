//! Finds, verifies and reads S3 Inventory reports and S3 Metadata's live tables, and lists a store
//! into a report.
//!
//! ```
//! use dandori_inventory::{Columns, KeyRange, Object, ReportWriter, Stores, find};
//!
//! let (folder, stores) = (tempfile::tempdir()?, Stores::offline(Default::default()));
//! let reports = stores.locate(&folder.path().display().to_string())?;
//! let writer = ReportWriter::new(reports.join("daily"), "media", chrono::Utc::now());
//! writer.write(&[Object { key: "roads/1.jpg".into(), size: Some(300), ..Object::default() }])?;
//! writer.finish()?;
//!
//! let report = find(&reports)?.remove(0).report;
//! for batch in report.read(&stores, &report.files[0], Columns::TOTALS, &KeyRange::all())? {
//!     assert_eq!(batch?.size(0), Some(300));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Stores`] turns a path or an `s3://` URL into a [`Location`]. [`find`] looks below one for the
//! newest reports, and a [`Report`] yields its rows as [`Batch`]es or [`Object`]s, whatever its format.
//! A [`LiveTable`] yields the same batches. Reading is bound by the processor, so calls block.

mod key_range;
mod object;
mod read;
mod report;
mod table;

pub use dandori_storage::{Entry, Error, Location, Result, StoreSettings, Stores, decode_key};
pub use key_range::KeyRange;
pub use object::{Object, State, extension, file_name};
pub use read::{
    Batch, Batches, Columns, Gunzip, Labels, ParquetFile, Part, RecordBatches, TextBatch,
    TextBatches,
};
pub use report::{DataFile, Format, Found, ListWriter, Report, ReportWriter, find, scan};
pub use table::{Deletes, LiveTable, TableFile, TableRows};
