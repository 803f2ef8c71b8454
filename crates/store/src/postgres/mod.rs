//! The PostgreSQL back end. A transaction's writes are sent together, in one round trip.

mod values;

use std::collections::HashMap;
use std::error::Error as _;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::values::{Arguments, Array, argument, row, type_of};
use crate::connection::places;
use crate::{Connect, Connection, Error, Insert, NodeId, Query, Result, Row, Value, tls};

/// Each transaction sets these for itself alone, so that none leaks through a pooler.
///
/// A node that is paused inside a transaction must lose its locks before its lease ends. Generic
/// plans that only probe indexes keep a plan made for an empty table from outliving it. A commit is
/// waited for, whatever the server's default.
const SETTINGS: &str = "SELECT
    set_config('idle_in_transaction_session_timeout', '4s', true),
    set_config('enable_seqscan', 'off', true),
    set_config('enable_bitmapscan', 'off', true),
    set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true),
    set_config('jit', 'off', true),
    set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)";

/// Fails when the node is gone, which spares a round trip to ask. It locks the row and leaves it as
/// it is, since each new version of a row costs every reader while an old snapshot is open.
const FENCE: &str =
    "SELECT 1 / count(*) FROM (SELECT id FROM nodes WHERE id = ?1 FOR KEY SHARE) node";

/// How the schema's SQLite spellings read in PostgreSQL.
const SPELLINGS: [(&str, &str); 6] = [
    ("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY"),
    ("INTEGER", "BIGINT"),
    ("BLOB", "BYTEA"),
    ("X''", "''"),
    ("TEXT", "TEXT COLLATE \"C\""),
    (" WITHOUT ROWID", ""),
];

/// The longest that the server may take over anything, after which the connection counts as lost.
const PATIENCE: Duration = Duration::from_secs(60);
/// A migration may build an index over every execution.
const MIGRATION_PATIENCE: Duration = Duration::from_secs(3600);

struct Postgres {
    /// Drives the socket on the caller's own thread. `None` only while being dropped.
    runtime: Option<Runtime>,
    client: Client,
    statements: HashMap<String, Statement>,
    unsent: Vec<(Statement, Arguments)>,
    announced: Arc<Notify>,
    in_transaction: bool,
    listening: bool,
    failed: bool,
    is_silent: bool,
}

/// Opens connections to the PostgreSQL database at `url`.
pub fn connector(url: &str) -> Result<Connect> {
    let (mut config, tls) = tls::configure(url)?;
    config.application_name("dandori").connect_timeout(Duration::from_secs(5));
    Ok(Arc::new(move || Ok(Box::new(Postgres::connect(&config, tls.clone())?))))
}

impl Postgres {
    fn connect(config: &Config, tls: MakeRustlsConnect) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Error::Database(error.to_string()))?;
        let (client, mut socket) = wait(Some(&runtime), config.connect(tls))?;
        let announced = Arc::new(Notify::new());
        let notify = announced.clone();
        runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(_)) {
                    notify.notify_one();
                }
            }
        });
        Ok(Self {
            runtime: Some(runtime),
            client,
            statements: HashMap::new(),
            unsent: Vec::new(),
            announced,
            in_transaction: false,
            listening: false,
            failed: false,
            is_silent: false,
        })
    }

    fn note(&mut self, error: &Error) {
        self.failed = true;
        self.is_silent |= matches!(error, Error::Silent);
    }

    fn script(&mut self, script: &str) -> Result<()> {
        self.send()?;
        wait(self.runtime.as_ref(), self.client.batch_execute(script))
            .inspect_err(|error| self.note(error))
    }

    fn prepare(&mut self, sql: &str, types: impl Iterator<Item = Type>) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<Type> = types.collect();
        let text = sql.replace('?', "$");
        let statement = wait(self.runtime.as_ref(), self.client.prepare_typed(&text, &types))
            .inspect_err(|error| self.note(error))?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    /// Sends what is unsent and returns each statement's rows.
    fn send(&mut self) -> Result<Vec<Vec<tokio_postgres::Row>>> {
        let unsent = std::mem::take(&mut self.unsent);
        let client = &self.client;
        let requests = unsent.iter().map(|(statement, arguments)| async move {
            let arguments: Vec<&(dyn ToSql + Sync)> =
                arguments.iter().map(|it| &**it as _).collect();
            client.query(statement, &arguments).await
        });
        let results = wait(self.runtime.as_ref(), try_join_all(requests));
        results.inspect_err(|error| self.note(error))
    }

    fn number(&mut self, sql: &'static str) -> Result<i64> {
        let mut found = self.query(&[Query::new(sql, values![])])?;
        found.iter_mut().flatten().next().map_or(Ok(0), Row::next)
    }
}

fn wait<T>(
    runtime: Option<&Runtime>,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    wait_for(PATIENCE, runtime, work)
}

fn wait_for<T>(
    patience: Duration,
    runtime: Option<&Runtime>,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let answer = runtime
        .and_then(|it| it.block_on(async { tokio::time::timeout(patience, work).await.ok() }));
    Ok(answer.ok_or(Error::Silent)??)
}

impl Connection for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
        self.execute(SETTINGS, &[])
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        let statement = self.prepare(sql, params.iter().map(type_of))?;
        self.unsent.push((statement, params.iter().map(argument).collect()));
        Ok(())
    }

    /// One statement takes an array for each column, which costs the server far less than a
    /// statement for each row.
    fn insert(&mut self, insert: &Insert, rows: Vec<Vec<Value>>) -> Result<()> {
        let mut columns: Vec<Array> =
            rows.first().into_iter().flatten().map(Array::for_values_like).collect();
        for row in rows {
            columns.iter_mut().zip(row).try_for_each(|(column, value)| column.push(value))?;
        }
        let sql = insert.of(&format!("SELECT * FROM unnest({})", places(columns.len())));
        let (types, arguments): (Vec<_>, _) = columns.into_iter().map(Array::into_argument).unzip();
        let statement = self.prepare(&sql, types.into_iter())?;
        self.unsent.push((statement, arguments));
        Ok(())
    }

    fn query(&mut self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let is_alone = !self.in_transaction;
        if is_alone {
            self.begin()?;
        }
        let earlier = self.unsent.len();
        for Query { sql, params } in queries {
            self.execute(sql, params)?;
        }
        if is_alone {
            self.execute("COMMIT", &[])?;
            self.in_transaction = false;
        }
        let results = self.send()?;
        let wanted = results.iter().skip(earlier).take(queries.len());
        wanted.map(|rows| rows.iter().map(row).collect()).collect()
    }

    fn fence(&mut self, node: NodeId) -> Result<()> {
        self.execute(FENCE, &[node.into()])
    }

    fn commit(&mut self) -> Result<()> {
        // PostgreSQL answers the commit of a failed transaction with a quiet rollback.
        if self.failed {
            return Err(Error::Database("an earlier statement failed".to_owned()));
        }
        self.execute("COMMIT", &[])?;
        self.send()?;
        self.in_transaction = false;
        Ok(())
    }

    fn reset(&mut self) -> bool {
        self.unsent.clear();
        let has_failed = std::mem::take(&mut self.failed);
        let must_roll_back = std::mem::take(&mut self.in_transaction) || has_failed;
        // A server that did not answer is not waited for a second time.
        !self.is_silent && (!must_roll_back || self.script("ROLLBACK").is_ok())
    }

    fn lock_schema(&mut self) -> Result<i64> {
        self.script(
            "SELECT pg_advisory_xact_lock(hashtext('dandori schema'));
             CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)",
        )?;
        self.number("SELECT version FROM schema_versions ORDER BY version DESC LIMIT 1")
    }

    fn define(&mut self, script: &str, version: i64) -> Result<()> {
        let respell = |script: String, (from, to): &(&str, &str)| script.replace(from, to);
        let script = SPELLINGS.iter().fold(script.to_owned(), respell);
        self.send()?;
        wait_for(MIGRATION_PATIENCE, self.runtime.as_ref(), self.client.batch_execute(&script))
            .inspect_err(|error| self.note(error))?;
        self.execute("INSERT INTO schema_versions VALUES (?1)", &[version.into()])
    }

    fn now(&mut self) -> Result<i64> {
        self.number("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)")
    }

    fn announce(&mut self) -> Result<()> {
        self.execute("NOTIFY dandori", &[])
    }

    fn listen(&mut self, patience: Duration) -> Result<()> {
        if !std::mem::replace(&mut self.listening, true) {
            return self.script("LISTEN dandori");
        }
        wait(self.runtime.as_ref(), async {
            let _timed_out = tokio::time::timeout(patience, self.announced.notified()).await;
            Ok(())
        })?;
        self.failed = self.client.is_closed();
        if self.failed { Err(Error::Database("connection closed".to_owned())) } else { Ok(()) }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A plain drop would block, which is not allowed on an async thread.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&SqlState::DIVISION_BY_ZERO) {
            return Self::Fenced;
        }
        // A server error's detail may quote a row, so only its message is passed on.
        Self::Database(match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}{}", tls::advice(&error)),
            (None, None) => error.to_string(),
        })
    }
}
