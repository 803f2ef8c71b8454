//! The node's view of the inbox: what it has read there, and what it must put there.
//!
//! What one execution does to another is a request. If that is not carried out in the turn that
//! made it, it is in the inbox when that turn commits, and it leaves in the turn that carries it
//! out: exactly once.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use dandori_store::{Address, Changes, MailRow, Partition, Position};

use super::ids::first_of_sender;
use crate::access::Note;
use crate::lookup::{Lookup, PAGE};
use crate::message::{Request, Responder};
use crate::stored::{Entry, Mail, ReturnAddress, record};

/// What is owed once a request has been dealt with.
#[derive(Default)]
pub(super) struct Receipt {
    pub reply_to: ReplyTo,
    /// Its place in the inbox, if nobody would repeat it.
    pub position: Option<Position>,
    /// Its entry in the audit trail, should it be carried out.
    pub audit: Option<Box<Note>>,
}

#[derive(Default)]
pub(super) enum ReplyTo {
    #[default]
    Nobody,
    Here(Responder),
    Elsewhere(ReturnAddress),
}

impl Receipt {
    pub(super) fn of(responder: Responder) -> Self {
        Self { reply_to: ReplyTo::Here(responder), ..Self::default() }
    }

    /// Tells the audit trail which execution the request is about.
    pub(super) fn concerns(&mut self, entry: &Entry) {
        if let Some(note) = &mut self.audit {
            (note.target, note.execution) = (entry.arn(), Some(entry.id()));
            note.is_express = entry.is_express();
        }
    }

    /// The same for the request that started it.
    pub(super) fn started(&mut self, entry: &Entry) {
        self.concerns(entry);
        self.audit.iter_mut().for_each(|note| note.execution = None);
    }

    /// Whether nothing is owed.
    pub(super) fn is_blank(&self) -> bool {
        matches!(self.reply_to, ReplyTo::Nobody) && self.position.is_none()
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Ranges of positions, first to last, that hold nothing new for this node. Each node commits
    /// its positions in order, so what has been read of a sender's is never read again.
    seen: BTreeMap<Position, Position>,
    /// Mail that is kept for a release that can read it, or until its damage is mended.
    unreadable: Vec<Position>,
    to_read_again: Vec<Position>,
    /// This turn's requests to the node itself that must arrive and have not yet.
    undelivered: BTreeMap<Position, (Partition, Request)>,
    may_have_mail: bool,
    is_reading: bool,
}

impl Inbox {
    /// `own` are the positions that the node will post at. It has that mail in memory already.
    pub(super) fn new(own: RangeInclusive<Position>) -> Self {
        Self { seen: BTreeMap::from([own.into_inner()]), ..Self::default() }
    }

    pub(super) fn expect_mail(&mut self) {
        self.may_have_mail = true;
    }

    pub(super) fn next_lookup(&mut self) -> Option<Lookup> {
        if self.is_reading || !std::mem::take(&mut self.may_have_mail) {
            return None;
        }
        self.is_reading = true;
        let mut ranges = Vec::from_iter(self.to_read_again.drain(..).map(|it| it..=it));
        let mut next = Position(0);
        for (first, last) in &self.seen {
            ranges.push(next..=Position(first.0 - 1));
            next = Position(last.0 + 1);
        }
        ranges.push(next..=Position(i64::MAX));
        ranges.retain(|range| !range.is_empty());
        Some(Lookup::Mail(ranges))
    }

    /// Takes what a lookup found, and returns the mail that can be read.
    pub(super) fn receive(&mut self, pages: Vec<Vec<MailRow>>) -> Vec<(Position, Mail)> {
        self.is_reading = false;
        self.may_have_mail |= pages.iter().any(|page| page.len() >= PAGE);
        let mut readable = Vec::new();
        for (position, record) in pages.into_iter().flatten() {
            let last = self.seen.entry(first_of_sender(position)).or_default();
            *last = position.max(*last);
            match record::skim(&record) {
                Ok(mail) => readable.push((position, mail)),
                Err(error) => {
                    tracing::warn!(%position, %error, "keeping mail that cannot be read");
                    self.unreadable.push(position);
                }
            }
        }
        readable
    }

    pub(super) fn retry_unreadable(&mut self) {
        self.may_have_mail |= !self.unreadable.is_empty();
        self.to_read_again.append(&mut self.unreadable);
    }

    /// Has a request stored at `position`, unless it is discarded before the turn ends.
    pub(super) fn keep(&mut self, position: Position, partition: Partition, request: Request) {
        self.undelivered.insert(position, (partition, request));
    }

    pub(super) fn discard(&mut self, position: Position, changes: &mut Changes) {
        if self.undelivered.remove(&position).is_none() {
            changes.delete_mail(position);
        }
    }

    pub(super) fn save_undelivered(&mut self, changes: &mut Changes) {
        for (position, (partition, request)) in std::mem::take(&mut self.undelivered) {
            let record = record::encode(&Mail::Request(request, None, None));
            changes.post(position, Address::Owner(partition), record);
        }
    }
}
