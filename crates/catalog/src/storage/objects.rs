//! Single objects, read from a snapshot's report.

use dandori_inventory::{Batch, Columns, DataFile, KeyRange, Object, Report};
use itertools::Itertools;

use super::{Catalog, Result, Snapshot, workers};

/// A report's rows, one at a time.
pub type Objects = Box<dyn Iterator<Item = Result<Object>> + Send>;

impl Catalog {
    /// The rows in `range` that are `wanted`, old versions too; in order of key if the report is sorted.
    pub fn objects(
        &self,
        snapshot: &Snapshot,
        range: &KeyRange,
        wanted: impl Fn(&Batch, usize) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Objects> {
        let report = self.report(snapshot)?;
        let passes = report.files_in(range).into_iter().map(|file| (file.clone(), range.clone()));
        let passes = passes.collect();
        Ok(self.sift(report, passes, wanted))
    }

    /// Makes an [`Object`] only of a row that is wanted, since that costs far more than reading it.
    pub(super) fn sift(
        &self,
        report: Report,
        passes: Vec<(DataFile, KeyRange)>,
        wanted: impl Fn(&Batch, usize) -> bool + Clone + Send + Sync + 'static,
    ) -> Objects {
        let (stores, threads) = (self.stores.clone(), workers::readers(&self.stores, &report));
        let read = move |(file, range): (DataFile, KeyRange),
                         sink: &dyn Fn(Vec<Object>) -> bool| {
            // Threads that share a glob would contend for its cache.
            let wanted = wanted.clone();
            for batch in report.read(&stores, &file, Columns::ALL, &range)? {
                let batch = batch?;
                let is_wanted =
                    |&row: &usize| range.contains(batch.keys.value(row)) && wanted(&batch, row);
                if !sink((0..batch.len()).filter(is_wanted).map(|row| batch.object(row)).collect())
                {
                    break;
                }
            }
            Ok(())
        };
        Box::new(workers::in_order(threads, passes, read).flatten_ok())
    }
}
