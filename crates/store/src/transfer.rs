//! Copies of a whole store.

use std::fs::File;
use std::path::Path;

use rusqlite::OpenFlags;

use crate::connection::places;
use crate::{Error, NodeId, Result, Row, Session, Store, Value, file_system, sqlite};

/// The tables that hold users' data, each with its key's columns, which come first in its rows.
const TABLES: [(&str, &[&str]); 11] = [
    ("audit", &["kind", "at", "serial"]),
    ("documents", &["kind", "name"]),
    ("executions", &["number"]),
    ("history", &["execution", "last_event"]),
    ("frames", &["execution", "frame"]),
    ("payloads", &["execution", "digest"]),
    ("timers", &["execution"]),
    ("attempts", &["execution", "attempt"]),
    ("logs", &["execution", "attempt"]),
    ("map_runs", &["number"]),
    ("damage", &["execution"]),
];

/// Rows are copied this many at a time; each may hold a whole payload.
const PAGE: usize = 128;

/// Writes a consistent copy of the SQLite store in `folder` to the new file `to`, while a server
/// goes on using it if the folder is on a local disk.
pub fn backup(folder: &Path, to: &Path) -> Result<()> {
    let from = folder.join(sqlite::FILE_NAME);
    let failed = |path: &Path, cause| Error::File { path: path.to_owned(), cause };
    from.metadata().map_err(|cause| failed(&from, cause))?;
    let is_local = file_system::is_local(folder);
    let _lock = (!is_local).then(|| sqlite::lock(folder)).transpose()?;
    let source = sqlite::connect(&from, is_local, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    if !sqlite::create_private(to)? {
        return Err(failed(to, std::io::ErrorKind::AlreadyExists.into()));
    }
    if let Err(error) = source.execute("VACUUM INTO ?1", [to.to_string_lossy()]) {
        // Half a backup must not pass for a whole one.
        let _already_failing = std::fs::remove_file(to);
        return Err(error.into());
    }
    File::open(to).and_then(|file| file.sync_all()).map_err(|cause| failed(to, cause))
}

/// Copies everything in `from` to the unused store `to`, in one transaction. No server may be
/// running on either.
pub fn copy(from: &Store, to: &Store) -> Result<()> {
    let (mut source, mut target) = (from.read()?, to.write()?);
    // Opening any other SQLite file makes an empty store of it, which must not pass for a backup.
    if is_unused(&mut source)? {
        return Err(Error::NothingToCopy);
    }
    if !is_unused(&mut target)? {
        return Err(Error::NotEmpty);
    }
    target.count_edit()?;
    for (table, key) in TABLES {
        copy_table(&mut source, &mut target, table, key)?;
    }
    target.execute("UPDATE attempts SET holder = ?1 WHERE holder <> 0", &[NodeId::GONE.into()])?;
    // Mail is numbered afresh, below the positions of any node that will join.
    let sql = "SELECT address, record FROM inbox WHERE address >= 0 ORDER BY position";
    let mail = source.all(sql, values![], Row::pair::<i64, Vec<u8>>)?;
    for (position, (address, record)) in (1_i64..).zip(mail) {
        target.execute(
            "INSERT INTO inbox VALUES (?1, ?2, ?3)",
            &[position.into(), address.into(), record.into()],
        )?;
    }
    source.copy_notices(&mut target)?;
    target.commit()
}

fn is_unused(store: &mut Session) -> Result<bool> {
    Ok(store.highest_id()? == 0 && store.edits()? == 0)
}

fn copy_table(source: &mut Session, target: &mut Session, table: &str, key: &[&str]) -> Result<()> {
    let columns = key.join(", ");
    let mut last: Vec<Value> = Vec::new();
    loop {
        let beyond = if last.is_empty() {
            String::new()
        } else {
            format!("WHERE ({columns}) > ({})", places(key.len()))
        };
        let sql = format!("SELECT * FROM {table} {beyond} ORDER BY {columns} LIMIT {PAGE}");
        let rows = source.all(sql, last, |row: &mut Row| Ok(row.0.by_ref().collect::<Vec<_>>()))?;
        let Some(final_row) = rows.last() else { return Ok(()) };
        last = final_row.iter().take(key.len()).cloned().collect();
        let insert = format!("INSERT INTO {table} VALUES ({})", places(final_row.len()));
        rows.iter().try_for_each(|row| target.execute(&insert, row))?;
        // A query sends the writes on their way, so that they do not pile up in memory.
        target.now()?;
    }
}
