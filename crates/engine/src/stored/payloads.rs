//! Keeps an execution's large payloads apart from the records that name them, each once.

use std::cell::RefCell;
use std::collections::hash_map::Entry;

use dandori_asl::Payload;
use dandori_store::{Changes, ExecutionId, Session};
use foldhash::{HashMap, HashSet};

use super::codec::{Stored, Unknown};
use super::record::{self, Digest, INLINE_BYTES, Listed, Record};
use crate::{Error, Result};

/// How many digests an execution in memory remembers. Forgetting one costs only a needless write.
const KNOWN_DIGESTS: usize = 4096;

/// The payloads of one execution that are known to be in the store.
#[derive(Default)]
pub(crate) struct KnownPayloads(HashSet<Digest>);

impl KnownPayloads {
    /// Makes a record, and adds to `changes` those of its large payloads that are new.
    pub(crate) fn encode(
        &mut self,
        changes: &mut Changes,
        execution: ExecutionId,
        value: &impl Stored,
        unknown: &Unknown,
    ) -> Vec<u8> {
        if self.0.len() > KNOWN_DIGESTS {
            self.0.clear();
        }
        record::encode_within(value, unknown, INLINE_BYTES, |payload| {
            if self.0.insert(*payload.digest()) {
                changes.put_payload(execution, payload.digest(), payload.text());
            }
        })
    }
}

/// Large payloads that have been read and have passed their check.
#[derive(Default)]
pub(crate) struct Payloads {
    found: HashMap<ExecutionId, HashMap<Digest, Payload>>,
    /// Objects in pieces, by their stored lists, so that the records which name one share it.
    joined: RefCell<HashMap<(ExecutionId, Vec<u8>), Payload>>,
    bytes: usize,
}

impl Payloads {
    /// How many large payloads a record names. One that is damaged names none.
    pub(crate) fn count_in(record: &[u8]) -> usize {
        Record::open(record).map_or(0, |record| record.digests().count())
    }

    /// Reads, in one round trip, the payloads that these records name and that are not here yet.
    pub(crate) fn fetch<'a>(
        &mut self,
        db: &mut Session,
        records: impl IntoIterator<Item = (ExecutionId, &'a [u8])>,
    ) -> Result<()> {
        let mut wanted = Vec::new();
        for (execution, record) in records {
            // Damage is reported when the record is decoded.
            let Ok(record) = Record::open(record) else { continue };
            let lacking = record.digests().filter(|digest| self.get(execution, digest).is_none());
            wanted.extend(lacking.map(|digest| (execution, digest)));
        }
        wanted.sort_unstable();
        wanted.dedup();
        for (&(execution, digest), body) in wanted.iter().zip(db.payloads(&wanted)?) {
            let payload = body.and_then(|body| String::from_utf8(body).ok()).map(Payload::trusted);
            if let Some(payload) = payload.filter(|payload| *payload.digest() == digest) {
                self.bytes += payload.size();
                self.found.entry(execution).or_default().insert(digest, payload);
            }
        }
        Ok(())
    }

    fn get(&self, execution: ExecutionId, digest: &Digest) -> Option<&Payload> {
        self.found.get(&execution)?.get(digest)
    }

    /// The size of all that has been fetched.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Decodes a record whose payloads have been fetched.
    pub(crate) fn decode<T: Stored>(
        &self,
        execution: ExecutionId,
        record: &[u8],
    ) -> Result<(T, Unknown)> {
        Record::open(record)?.decode_with(|listed| self.payload(execution, listed))
    }

    /// The payloads that a record names, once they have been fetched, but for damaged ones.
    pub(crate) fn named_in(&self, execution: ExecutionId, record: &Record<'_>) -> Vec<Payload> {
        record.listed().iter().filter_map(|listed| self.payload(execution, listed).ok()).collect()
    }

    fn payload(&self, execution: ExecutionId, listed: &Listed<'_>) -> Result<Payload> {
        let lost = || Error::damaged("a payload is missing or has changed");
        let find = |digest: &Digest| self.get(execution, digest).cloned().ok_or_else(lost);
        let Listed::Pieces { stored, .. } = listed else { return listed.payload(&find) };
        Ok(match self.joined.borrow_mut().entry((execution, stored.to_vec())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(listed.payload(&find)?).clone(),
        })
    }

    /// Fetches one record's payloads and decodes it.
    pub(crate) fn read<T: Stored>(
        &mut self,
        db: &mut Session,
        execution: ExecutionId,
        record: &[u8],
    ) -> Result<T> {
        self.fetch(db, [(execution, record)])?;
        Ok(self.decode(execution, record)?.0)
    }

    pub(crate) fn known_of(&self, execution: ExecutionId) -> KnownPayloads {
        KnownPayloads(
            self.found.get(&execution).into_iter().flat_map(HashMap::keys).copied().collect(),
        )
    }
}
