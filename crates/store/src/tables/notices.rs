//! Notifications that wait for their receivers.

use crate::{Changes, NoticeId, Query, Result, Row, Session, Time};

const INSERT: &str = "INSERT INTO notices (receiver, created, body) VALUES (?1, ?2, ?3)";

/// A notification that has not been delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoticeRow {
    pub id: NoticeId,
    pub created: Time,
    pub body: Vec<u8>,
}

impl Changes {
    /// Leaves a notification for a receiver.
    pub fn add_notice(&mut self, receiver: &str, created: Time, body: Vec<u8>) {
        let row = values![receiver, created, body];
        self.count(&row);
        self.execute(Query::new(INSERT, row));
    }
}

impl Session {
    /// The same, in this session's transaction.
    pub fn add_notice(&mut self, receiver: &str, created: Time, body: Vec<u8>) -> Result<()> {
        self.execute(INSERT, &[receiver.into(), created.into(), body.into()])
    }

    /// A receiver's first notifications after `after`. On a shared store, one with a lower id may
    /// still be committed later, so only deleting a notification says that it has been dealt with.
    pub fn notices(
        &mut self,
        receiver: &str,
        after: NoticeId,
        limit: usize,
    ) -> Result<Vec<NoticeRow>> {
        let sql = "SELECT id, created, body FROM notices WHERE receiver = ?1 AND id > ?2
                   ORDER BY id LIMIT ?3";
        let read = |row: &mut Row| {
            let id = row.next()?;
            Ok(NoticeRow { id, created: row.next().unwrap_or_default(), body: row.next()? })
        };
        self.all(sql, values![receiver, after, limit], read)
    }

    pub fn delete_notice(&mut self, id: NoticeId) -> Result<()> {
        self.execute("DELETE FROM notices WHERE id = ?1", &[id.into()])
    }

    /// The receivers for which something waits, each with the time of its oldest notification.
    pub fn receivers(&mut self) -> Result<Vec<(String, Time)>> {
        // Each step seeks past all of one receiver's, so a backlog costs nothing.
        let sql = "SELECT receiver, created FROM notices WHERE receiver > ?1
                   ORDER BY receiver, id LIMIT 1";
        let mut receivers: Vec<(String, Time)> = Vec::new();
        loop {
            let last = receivers.last().map_or("", |(name, _)| name);
            let Some(next) = self.one(sql, values![last], Row::pair)? else { return Ok(receivers) };
            receivers.push(next);
        }
    }

    /// Adds all notifications to another store, which numbers them afresh.
    pub(crate) fn copy_notices(&mut self, target: &mut Self) -> Result<()> {
        const PAGE: usize = 1024;
        for (receiver, _) in self.receivers()? {
            let mut page = self.notices(&receiver, NoticeId::default(), PAGE)?;
            while let Some(last) = page.last().map(|row| row.id) {
                for row in page {
                    target.add_notice(&receiver, row.created, row.body)?;
                }
                // A query sends the writes on their way, so that they do not pile up in memory.
                target.now()?;
                page = self.notices(&receiver, last, PAGE)?;
            }
        }
        Ok(())
    }
}
