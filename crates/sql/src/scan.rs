//! Shows the catalog's blocking readers to DataFusion as a table.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use dandori_catalog::questions;
use dandori_inventory::KeyRange;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use crate::ranges;

/// Rows with at least the wanted columns.
pub type Batches = Box<dyn Iterator<Item = questions::Result<RecordBatch>>>;
/// A share of a table that one thread reads, such as a file.
pub type Piece = Box<dyn Fn() -> questions::Result<Batches> + Send + Sync>;
/// Finds the pieces that may hold keys in a range, given the wanted columns.
pub type Planner =
    Box<dyn Fn(&KeyRange, &SchemaRef) -> questions::Result<Vec<Piece>> + Send + Sync>;

pub struct Table {
    pub schema: SchemaRef,
    /// The column that pieces can be skipped by.
    pub key: &'static str,
    pub planner: Planner,
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = datafusion::common::project_schema(&self.schema, projection)?;
        let ranges = filters.iter().map(|filter| ranges::of(filter, self.key));
        let range = ranges.fold(KeyRange::all(), |range, narrower| range.intersect(&narrower));
        let pieces: Arc<[Piece]> = (self.planner)(&range, &schema).map_err(external)?.into();
        let lanes = session.config().target_partitions().min(pieces.len()).max(1);
        let lane = |first| {
            Arc::new(Lane { schema: schema.clone(), pieces: pieces.clone(), first, lanes }) as _
        };
        let lanes = (0..lanes).map(lane).collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema, lanes, None, [], false, limit)?))
    }
}

/// Reads its share of the pieces in turn, so that memory follows cores and not files.
#[derive(Clone)]
struct Lane {
    schema: SchemaRef,
    pieces: Arc<[Piece]>,
    first: usize,
    lanes: usize,
}

impl PartitionStream for Lane {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), 4);
        let (lane, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || {
            for piece in lane.pieces.iter().skip(lane.first).step_by(lane.lanes) {
                for batch in piece().map_err(external)? {
                    let batch = lane.project(&batch.map_err(external)?);
                    if sender.blocking_send(batch).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        stream.build()
    }
}

impl Lane {
    fn project(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns =
            self.schema.fields().iter().filter_map(|field| batch.column_by_name(field.name()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.cloned().collect(),
            &options,
        )?)
    }
}

fn external(error: questions::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("key", &self.key).finish_non_exhaustive()
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane").field("pieces", &self.pieces.len()).finish_non_exhaustive()
    }
}
