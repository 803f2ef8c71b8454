//! Single objects, read from a snapshot's report.

use dandori_inventory::{Batch, Columns, DataFile, Format, KeyRange, Object, Part, Report};
use itertools::Itertools;

use super::{Catalog, Result, Snapshot, workers};

/// A report's rows, one at a time.
pub type Objects = Box<dyn Iterator<Item = Result<Object>> + Send>;

/// Drops from some rows of a batch those that are not wanted.
pub trait Sieve: Fn(&Batch, &mut Vec<usize>) + Clone + Send + Sync + 'static {}

impl<F: Fn(&Batch, &mut Vec<usize>) + Clone + Send + Sync + 'static> Sieve for F {}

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
        // Often a whole part has nothing, which a few of Parquet's columns show at half the cost.
        let glances = report.format == Format::Parquet && columns != Columns::ALL;
        let (parts, mut jobs) = (workers::divider(&stores, &report), Vec::new());
        for (file, range) in passes {
            // Of a file that the range only cuts into, most parts would be opened for nothing.
            if file.keys.as_ref().is_some_and(|keys| keys.intersect(&range) == *keys) {
                jobs.extend(parts(&file).into_iter().map(|part| (file.clone(), part, None)));
            } else {
                jobs.push((file, Part::WHOLE, Some(range)));
            }
        }
        let pass = move |(file, part, bounds): (DataFile, Part, Option<KeyRange>),
                         sink: &dyn Fn(Vec<Object>) -> bool| {
            // Threads that share a glob would contend for its cache.
            let sieve = sieve.clone();
            let wanted = |batch: &Batch| {
                let mut rows = (0..batch.len()).collect_vec();
                if let Some(range) = &bounds {
                    rows.retain(|&row| range.contains(batch.keys.value(row)));
                }
                sieve(batch, &mut rows);
                rows
            };
            let (mut columns, range) = (columns, bounds.clone().unwrap_or_default());
            columns.without_keys &= bounds.is_none();
            let read = |columns| report.read_part(&stores, &file, columns, &range, part);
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
        Box::new(workers::in_order(threads, jobs, pass).flatten_ok())
    }
}
