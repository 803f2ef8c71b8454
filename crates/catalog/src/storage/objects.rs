//! Single objects, read from a snapshot's report.

use dandori_inventory::{Batch, Columns, DataFile, Format, KeyRange, Object, Report};
use itertools::Itertools;

use super::{Catalog, Result, Snapshot, workers};

/// A report's rows, one at a time.
pub type Objects = Box<dyn Iterator<Item = Result<Object>> + Send>;

/// Says whether a row of a batch is wanted.
pub trait Sieve: Fn(&Batch, usize) -> bool + Clone + Send + Sync + 'static {}

impl<F: Fn(&Batch, usize) -> bool + Clone + Send + Sync + 'static> Sieve for F {}

impl Catalog {
    /// The rows in `range`, old versions too, that `sieve` wants by its look at `columns`. They are
    /// in order of key if the report is sorted.
    pub fn objects(
        &self,
        snapshot: &Snapshot,
        range: &KeyRange,
        columns: Columns,
        sieve: impl Sieve,
    ) -> Result<Objects> {
        let report = self.report(snapshot)?;
        let passes = report.files_in(range).into_iter().map(|file| (file.clone(), range.clone()));
        let passes = passes.collect();
        Ok(self.sift(report, passes, columns, sieve))
    }

    /// Makes an [`Object`] only of a row that is wanted, since that costs far more than reading it.
    pub(super) fn sift(
        &self,
        report: Report,
        passes: Vec<(DataFile, KeyRange)>,
        columns: Columns,
        sieve: impl Sieve,
    ) -> Objects {
        let (stores, threads) = (self.stores.clone(), workers::readers(&self.stores, &report));
        // Often a whole file has nothing, which a few of Parquet's columns show at half the cost.
        let glances = report.format == Format::Parquet && columns != Columns::ALL;
        let pass = move |(file, range): (DataFile, KeyRange),
                         sink: &dyn Fn(Vec<Object>) -> bool| {
            // Threads that share a glob would contend for its cache.
            let sieve = sieve.clone();
            let wanted = |batch: &Batch| {
                let is_wanted =
                    |&row: &usize| range.contains(batch.keys.value(row)) && sieve(batch, row);
                (0..batch.len()).filter(is_wanted).collect_vec()
            };
            let read = |columns| report.read(&stores, &file, columns, &range);
            let is_worth_reading = |batch: Batch| !wanted(&batch).is_empty() || !sink(Vec::new());
            if glances && !read(columns)?.process_results(|mut all| all.any(is_worth_reading))? {
                return Ok(());
            }
            for batch in read(Columns::ALL)? {
                let batch = batch?;
                if !sink(wanted(&batch).into_iter().map(|row| batch.object(row)).collect()) {
                    break;
                }
            }
            Ok(())
        };
        Box::new(workers::in_order(threads, passes, pass).flatten_ok())
    }
}
