//! Searches executions by reading their rows, newest first.
//!
//! There is no index of words: it would slow every start, and could not find part of one. Each read
//! is short, so a search holds no snapshot open, and a page ends after a few seconds.

use std::time::{Duration, Instant};

use dandori_store::{ExecutionId, ExecutionRow, Group, Listing, Records, Session, Time};
use regex::bytes::Regex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Place, pattern};
use crate::stored::record::{self, Digest, Record};
use crate::stored::{Ending, Payloads};
use crate::{Error, Result, Status};

/// How long a page may take before it ends with what it has.
const PATIENCE: Duration = Duration::from_millis(2500);
/// The reads of a range grow from the first of these sizes to the second.
const FEWEST_ROWS: usize = 32;
const MOST_ROWS: usize = 2048;
/// Large payloads are fetched about this many at a time, and this much of them for one read.
const PAYLOADS_AT_ONCE: usize = 16;
const PAYLOAD_BYTES: usize = 16 << 20;

/// Each search keeps a core and a connection busy, so the others wait for their turn.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Comes before every row.
const TOP: Place = (Time(i64::MAX), ExecutionId(i64::MAX));

pub(super) struct Search {
    pattern: Regex,
    _turn: SemaphorePermit<'static>,
}

/// One range of an index, which has been searched as far as `reached`.
struct Range<'a> {
    of: (Group<'a>, Status),
    reached: Place,
    rows: usize,
}

impl Search {
    pub(super) async fn admit(text: &str) -> Result<Self> {
        let pattern = pattern::compile(text)?;
        let turn = TURNS.acquire().await.map_err(|closed| Error::Fault(closed.to_string()))?;
        Ok(Self { pattern, _turn: turn })
    }

    /// The listing's first rows that match, and where to go on unless all have been searched.
    pub(super) fn first_rows(
        &self,
        db: &mut Session,
        listing: &Listing<'_>,
    ) -> Result<(Vec<ExecutionRow>, Option<Place>)> {
        let (began, start) = (Instant::now(), listing.after.unwrap_or(TOP));
        let begin = |of| Range { of, reached: start, rows: FEWEST_ROWS };
        let mut ranges = Vec::from_iter(listing.ranges().into_iter().map(begin));
        let mut found = Vec::new();
        // The range that lags furthest goes next. All that is newer than its place has been seen.
        let mut next = loop {
            let lagging = ranges.iter_mut().enumerate().max_by_key(|(_, range)| range.reached);
            let Some((index, range)) = lagging else { break None };
            let certain = found.iter().filter(|place| **place >= range.reached).count();
            if certain > listing.limit || (range.reached != start && began.elapsed() > PATIENCE) {
                found.retain(|place| *place >= range.reached);
                break Some(range.reached);
            }
            if !self.read_on(db, listing, range, &mut found)? {
                ranges.swap_remove(index);
            }
        };
        found.sort_unstable_by(|one, other| other.cmp(one));
        found.dedup();
        if found.len() > listing.limit {
            found.truncate(listing.limit);
            next = found.last().copied();
        }
        let mut rows = db.executions(&Vec::from_iter(found.iter().map(|(_, id)| *id)))?;
        // One may have closed or been redriven meanwhile.
        rows.retain(|row| {
            listing.statuses.contains(&row.status) && found.contains(&(row.listed, row.id))
        });
        Ok((rows, next))
    }

    /// Searches the next rows of a range, and returns whether it has more.
    fn read_on(
        &self,
        db: &mut Session,
        listing: &Listing<'_>,
        range: &mut Range<'_>,
        found: &mut Vec<Place>,
    ) -> Result<bool> {
        let after = Some(range.reached).filter(|place| *place != TOP);
        let rows = db.list_records(&Listing { after, limit: range.rows, ..*listing }, range.of)?;
        let (mut apart, mut bytes, mut seen) = (Vec::new(), 0, 0);
        while bytes < PAYLOAD_BYTES
            && let Some(row) = rows.get(seen)
        {
            (range.reached, seen) = ((row.listed, row.id), seen + 1);
            let records = [Record::open(&row.origin).ok(), Record::open(&row.ending).ok()];
            let mut is_found = self.is_in_row(row, &records, range.of.1);
            if !is_found && records.iter().flatten().any(Record::has_pieces) {
                // The text may lie across two pieces, so they are put together.
                let mut payloads = Payloads::default();
                payloads.fetch(db, [(row.id, &*row.origin), (row.id, &*row.ending)])?;
                bytes += payloads.bytes();
                let mut named =
                    records.iter().flatten().flat_map(|it| payloads.named_in(row.id, it));
                is_found = named.any(|payload| self.pattern.is_match(payload.text().as_bytes()));
            } else if !is_found {
                let digests = records.iter().flatten().flat_map(Record::digests);
                apart.extend(digests.map(|digest| (range.reached, digest)));
            }
            if is_found {
                found.push(range.reached);
            }
            if apart.len() >= PAYLOADS_AT_ONCE {
                bytes += self.search_payloads(db, std::mem::take(&mut apart), found)?;
            }
        }
        self.search_payloads(db, apart, found)?;
        let has_more = rows.len() == range.rows || seen < rows.len();
        range.rows = (2 * seen).clamp(FEWEST_ROWS, MOST_ROWS);
        Ok(has_more)
    }

    /// Whether the text is in the row itself. A damaged record holds no text.
    fn is_in_row(&self, row: &Records, records: &[Option<Record<'_>>], status: Status) -> bool {
        let has_it = |text: &str| self.pattern.is_match(text.as_bytes());
        if records.iter().flatten().flat_map(Record::texts).any(has_it) {
            return true;
        }
        // Decoding is slower than searching, so the record's bytes come first.
        if status != Status::Succeeded
            && self.pattern.is_match(&row.ending)
            && let Ok(ending) = record::skim::<Ending>(&row.ending)
            && let Some(failure) = ending.failure()
            && failure.error.iter().chain(&failure.cause).any(|text| has_it(text))
        {
            return true;
        }
        false
    }

    /// Returns how many bytes it read.
    fn search_payloads(
        &self,
        db: &mut Session,
        mut payloads: Vec<(Place, Digest)>,
        found: &mut Vec<Place>,
    ) -> Result<usize> {
        payloads.dedup();
        let keys = Vec::from_iter(payloads.iter().map(|((_, id), digest)| (*id, *digest)));
        let mut bytes = 0;
        for ((place, _), body) in payloads.into_iter().zip(db.payloads(&keys)?) {
            let body = body.unwrap_or_default();
            bytes += body.len();
            if found.last() != Some(&place) && self.pattern.is_match(&body) {
                found.push(place);
            }
        }
        Ok(bytes)
    }
}
