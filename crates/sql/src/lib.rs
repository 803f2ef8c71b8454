//! Read-only SQL over the catalog's tables, and the DDL that registers them in larger engines.
//!
//! A query sees `objects`, `versions`, `folders` and `datasets` and nothing else. Their rows come
//! from the catalog's own readers, so a query checks what it reads as a refresh does.
//!
//! No plan tells how much memory or time a query will take, so each runs in a child process that
//! can be killed. The [`Engine`] starts such children, and the program must lead them to [`serve`].
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use dandori_catalog::questions::sql::SqlRequest;
//! use dandori_catalog::questions::{Question, Service, Settings};
//! use dandori_child::Program;
//!
//! # fn example(catalog: dandori_catalog::storage::Catalog) -> dandori_catalog::questions::Result<()> {
//! if dandori_child::is_child() {
//!     dandori_sql::serve();
//! }
//! let settings = Settings::default();
//! let engine = dandori_sql::Engine::new(Program::own(["child", "sql"]), &settings);
//! let service = Service::new(catalog, settings).with_sql(Arc::new(engine));
//! let query = Some("SELECT count(*) FROM objects".to_owned());
//! let answer = SqlRequest { query, ..SqlRequest::default() }.answer(&service)?;
//! assert_eq!(answer.rows.len(), 1);
//! # Ok(())
//! # }
//! ```

mod admit;
mod columns;
mod ddl;
mod engine;
mod job;
mod objects;
mod query;
mod ranges;
mod scan;
mod tables;

pub use self::engine::Engine;
pub use self::job::serve;
