//! The schema's versions, and the way from any of them to the newest.

use crate::{Error, Partition, Result, Row, Session};

/// The script at position `n` leads from version `n` to the next. Released ones never change.
const MIGRATIONS: [&str; 3] =
    [include_str!("schema/1.sql"), include_str!("schema/2.sql"), include_str!("schema/3.sql")];

/// The version of the schema that this build writes.
pub const VERSION: i64 = MIGRATIONS.len() as i64;

/// Brings the schema up to date, all in the caller's transaction. No record is rewritten, since each
/// says its own format. Only building a new index takes longer in a larger store.
pub(crate) fn migrate(session: &mut Session, is_shared: bool) -> Result<()> {
    let found = session.connection()?.lock_schema()?;
    if found > VERSION {
        let sql = "SELECT oldest_user FROM compatibility WHERE version = ?1";
        let oldest_user: Option<i64> = session.one(sql, values![found], Row::next)?;
        let may_use = oldest_user.is_some_and(|oldest| oldest <= VERSION);
        return if may_use { Ok(()) } else { Err(Error::Newer { found }) };
    }
    if found == 1 && is_shared {
        let now = session.now()?;
        if session.nodes()?.iter().any(|(_, expires)| *expires > now) {
            return Err(Error::OlderNodes);
        }
    }
    for (script, version) in MIGRATIONS.iter().zip(1..).filter(|(_, version)| *version > found) {
        session.connection()?.define(script, version)?;
    }
    if found == 0 {
        for partition in 0..Partition::COUNT {
            session.execute("INSERT INTO leases VALUES (?1, 0)", &[partition.into()])?;
        }
    }
    Ok(())
}
