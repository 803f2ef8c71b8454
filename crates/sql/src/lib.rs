//! Read-only SQL over the catalog's tables, and the DDL that registers them in larger engines.
//!
//! A query sees `objects`, `versions`, `folders` and `datasets` and nothing else. Their rows come
//! from the catalog's own readers, so a query checks what it reads as a refresh does.

mod admit;
mod ddl;
mod ranges;
mod scan;
mod tables;
mod widths;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dandori_catalog::questions::sql::{Dialect, Rows, Scope, SqlEngine};
use dandori_catalog::questions::{self, ErrorKind, Settings, readable_size};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use futures::TryStreamExt;

const DEFAULT_MEMORY: u64 = 1 << 30;
const DEFAULT_TIMEOUT_SECONDS: u64 = 600;
const MAX_QUERY_BYTES: usize = 32 << 10;
const MAX_RESULT_BYTES: usize = 256 << 20;
/// Room for the deepest expression that a query of the greatest length can hold.
const STACK_BYTES: usize = 256 << 20;

/// Runs queries with DataFusion. All that run at once share one memory limit.
pub struct Engine {
    memory: u64,
    timeout: Duration,
    environment: OnceLock<Arc<RuntimeEnv>>,
}

impl Engine {
    /// Costs nothing until the first query.
    pub fn new(settings: &Settings) -> Self {
        Self {
            memory: settings.sql_memory.map_or(DEFAULT_MEMORY, |size| size.0),
            timeout: Duration::from_secs(
                settings.sql_timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            ),
            environment: OnceLock::new(),
        }
    }

    fn session(&self, scope: &Scope) -> Result<SessionContext> {
        let pool = FairSpillPool::new(usize::try_from(self.memory).unwrap_or(usize::MAX));
        let fresh = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool)).build_arc()?;
        let state = SessionStateBuilder::new()
            .with_config(
                SessionConfig::new().set_bool("datafusion.execution.enable_recursive_ctes", false),
            )
            .with_runtime_env(self.environment.get_or_init(|| fresh).clone())
            .with_default_features()
            .with_table_functions(Default::default());
        let session = SessionContext::new_with_state(state.build());
        widths::UNBOUNDED_FUNCTIONS.iter().for_each(|name| session.deregister_udf(name));
        tables::register(&session, scope)?;
        Ok(session)
    }

    fn explain(&self, error: &DataFusionError) -> questions::Error {
        match error.find_root() {
            DataFusionError::External(cause) => {
                let ours = cause.downcast_ref::<questions::Error>();
                ours.map_or(ErrorKind::Invalid, questions::Error::kind).because(cause)
            }
            DataFusionError::ResourcesExhausted(_) => ErrorKind::Invalid.because(format!(
                "the query needs more than {} of memory: narrow it, or raise sql_memory under [catalog]",
                readable_size(self.memory)
            )),
            DataFusionError::SQL(cause, _) => ErrorKind::Invalid.because(cause),
            DataFusionError::IoError(cause) => ErrorKind::Failed.because(cause),
            cause => ErrorKind::Invalid.because(cause.strip_backtrace()),
        }
    }
}

impl SqlEngine for Engine {
    fn query(&self, scope: Scope, query: &str, limit: usize) -> questions::Result<Rows> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(
                ErrorKind::Invalid.because(format!("a query has {MAX_QUERY_BYTES} bytes at most"))
            );
        }
        let session = self.session(&scope).map_err(|error| self.explain(&error))?;
        // Threads of its own, so that a heavy query holds up none of the server's.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_time()
            .thread_stack_size(STACK_BYTES)
            .build();
        let runtime = runtime.map_err(|error| ErrorKind::Failed.because(error))?;
        let rows = runtime.spawn(run(session, query.to_owned(), limit));
        let rows = runtime.block_on(async { tokio::time::timeout(self.timeout, rows).await });
        runtime.shutdown_background();
        let rows = rows.map_err(|_| {
            ErrorKind::Invalid.because(format!(
                "the query ran for over {} s: narrow it, or raise sql_timeout_seconds under [catalog]",
                self.timeout.as_secs()
            ))
        })?;
        rows.map_err(|error| ErrorKind::Failed.because(error))?
            .map_err(|error| self.explain(&error))
    }

    fn ddl(&self, scope: Scope, dialect: Dialect) -> questions::Result<String> {
        ddl::write(&scope, dialect)
    }
}

async fn run(session: SessionContext, query: String, limit: usize) -> Result<Rows> {
    let state = session.state();
    let statement = state.sql_to_statement(&query, &state.config_options().sql_parser.dialect)?;
    admit::check(&statement)?;
    let plan = state.statement_to_plan(statement).await?;
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(|_| admit::read_only())?;
    widths::check(&plan)?;
    let mut batches = session.execute_logical_plan(plan).await?.execute_stream().await?;

    // A join can give two columns one name, which a JSON object cannot.
    let mut columns: Vec<String> = Vec::new();
    for field in batches.schema().fields() {
        let mut name = field.name().clone();
        while columns.contains(&name) {
            name.push('_');
        }
        columns.push(name);
    }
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
        let parsed: Vec<_> = serde_json::from_slice(&json)
            .map_err(|error| DataFusionError::External(error.into()))?;
        rows.extend::<Vec<serde_json::Map<_, _>>>(parsed);
    }
    Ok(Rows { columns, rows })
}

fn to_json(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    writer.write(batch)?;
    writer.finish()?;
    Ok(writer.into_inner())
}
