//! Runs one query in this process.

use std::io;
use std::sync::Arc;

use dandori_catalog::questions::readable_size;
use dandori_catalog::questions::sql::{Row, Rows, Scope};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use futures::TryStreamExt;

use crate::{admit, tables};

const MAX_RESULT_BYTES: usize = 256 << 20;
/// Room for the deepest expression that a query of the greatest length can hold.
const STACK_BYTES: usize = 256 << 20;
/// Each partition has a reader with its buffers, so many cores and little memory use fewer.
const BYTES_PER_PARTITION: usize = 64 << 20;

/// The first `limit` rows. Joins, sorts and groups hold `memory` bytes, and then spill or fail.
pub fn run(scope: &Scope, query: String, limit: usize, memory: u64) -> Result<Rows> {
    let session = session(scope, usize::try_from(memory).unwrap_or(usize::MAX))?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_time()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    let rows = runtime.block_on(runtime.spawn(collect(session, query, limit)));
    // Readers that a LIMIT has left behind stop at their next batch.
    runtime.shutdown_background();
    rows.map_err(io::Error::other)?
}

fn session(scope: &Scope, memory: usize) -> Result<SessionContext> {
    let config = SessionConfig::new();
    let partitions = config.target_partitions().min((memory / BYTES_PER_PARTITION).max(2));
    let environment =
        RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(memory)));
    let state = SessionStateBuilder::new()
        .with_config(config.with_target_partitions(partitions))
        .with_runtime_env(environment.build_arc()?)
        // Not DataFusion's whole default, whose file formats would add megabytes that no query may use.
        .with_expr_planners(SessionStateDefaults::default_expr_planners())
        .with_scalar_functions(SessionStateDefaults::default_scalar_functions())
        .with_aggregate_functions(SessionStateDefaults::default_aggregate_functions())
        .with_window_functions(SessionStateDefaults::default_window_functions());
    let session = SessionContext::new_with_state(state.build());
    tables::register(&session, scope)?;
    Ok(session)
}

async fn collect(session: SessionContext, query: String, limit: usize) -> Result<Rows> {
    let state = session.state();
    let statement = state.sql_to_statement(&query, &state.config_options().sql_parser.dialect)?;
    admit::check(&statement)?;
    let plan = state.statement_to_plan(statement).await?;
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(|_| admit::read_only())?;
    let mut batches = session.execute_logical_plan(plan).await?.execute_stream().await?;

    let columns = distinct_names(&batches.schema());
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while rows.len() < limit
        && let Some(batch) = batches.try_next().await?
    {
        let batch = batch.slice(0, batch.num_rows().min(limit - rows.len()));
        let json =
            to_json(&RecordBatch::try_from_iter(columns.iter().zip(batch.columns().to_vec()))?)?;
        bytes += json.len();
        if bytes > MAX_RESULT_BYTES {
            let most = readable_size(MAX_RESULT_BYTES as u64);
            return Err(DataFusionError::Execution(format!(
                "the result is over {most}: lower the limit"
            )));
        }
        let parsed: Vec<Row> = serde_json::from_slice(&json)
            .map_err(|error| DataFusionError::External(error.into()))?;
        rows.extend(parsed);
    }
    Ok(Rows { columns, rows })
}

/// A join can give two columns one name, which a JSON object cannot.
fn distinct_names(schema: &Schema) -> Vec<String> {
    let mut names = Vec::new();
    for field in schema.fields() {
        let mut name = field.name().clone();
        while names.contains(&name) {
            name.push('_');
        }
        names.push(name);
    }
    names
}

fn to_json(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    writer.write(batch)?;
    writer.finish()?;
    Ok(writer.into_inner())
}
