//! `ItemBatcher`: packs items into the inputs of a Map Run's children.

use dandori_asl::{Failure, Payload, Piece};

use crate::Batcher;
use crate::thrown::DATA_LIMIT;

/// Two levels short of the deepest JSON that parses.
const SAFE_DEPTH: usize = 125;

/// The batch that is being filled.
#[derive(Debug, Default)]
pub struct Batch {
    /// Without its closing brackets.
    text: String,
    items: u64,
    /// Where the array of items begins in the text.
    array_start: usize,
    batch_input: Option<Payload>,
    /// Whether all that is in it is compact.
    is_compact: bool,
}

/// Why an item does not fit in a child's input, even alone.
#[derive(Clone, Copy, Debug)]
pub enum Misfit {
    TooLarge { limit_bytes: usize },
    TooDeep,
}

impl Batch {
    const CLOSE: &str = "]}";

    /// Adds an item. If it has to start a new batch, returns what [`Batch::finish`] would have.
    pub fn add(
        &mut self,
        batcher: &Batcher,
        item: &Payload,
        payload_bytes: usize,
    ) -> Result<Option<(Payload, u64)>, Misfit> {
        check_depth(item)?;
        let own_limit = batcher.max_bytes.and_then(|bytes| bytes.try_into().ok());
        let limit_bytes = own_limit.map_or(payload_bytes, |bytes| payload_bytes.min(bytes));
        let fits_after = |bytes: usize| bytes + item.size() + Self::CLOSE.len() <= limit_bytes;
        if (1..batcher.max_items.unwrap_or(u64::MAX)).contains(&self.items)
            && fits_after(self.text.len() + ",".len())
        {
            self.text.extend([",", item.text()]);
            self.items += 1;
            self.is_compact &= item.is_compact();
            return Ok(None);
        }
        batcher.batch_input.iter().try_for_each(check_depth)?;
        let head = match &batcher.batch_input {
            Some(shared) => format!(r#"{{"BatchInput":{},"Items":["#, shared.text()),
            None => r#"{"Items":["#.to_owned(),
        };
        if !fits_after(head.len()) {
            return Err(Misfit::TooLarge { limit_bytes });
        }
        let full = self.finish();
        let batch_input = batcher.batch_input.clone();
        let is_compact = item.is_compact() && batch_input.iter().all(Payload::is_compact);
        let array_start = head.len() - "[".len();
        *self = Self { text: head + item.text(), items: 1, array_start, batch_input, is_compact };
        Ok(full)
    }

    /// Empties the batch. Returns a child's input and its number of items, unless it had none.
    pub fn finish(&mut self) -> Option<(Payload, u64)> {
        let Self { mut text, items, array_start, batch_input, is_compact } = std::mem::take(self);
        if items == 0 {
            return None;
        }
        if !is_compact {
            return Some((Payload::trusted(text + Self::CLOSE), items));
        }
        // In pieces, a child can read `BatchInput` or pass the items on without parsing them.
        text.drain(..array_start);
        let fields = [("BatchInput", batch_input), ("Items", Some(Payload::compact(text + "]")))];
        let piece = |(key, payload): (&str, Option<Payload>)| {
            Some(Piece { key: Some(key.into()), payload: payload? })
        };
        Some((Payload::of_pieces(fields.into_iter().filter_map(piece).collect()), items))
    }
}

/// A batch is put together as text, two levels above its parts, and must still parse.
fn check_depth(part: &Payload) -> Result<(), Misfit> {
    let mut brackets = memchr::memchr2_iter(b'[', b'{', part.text().as_bytes());
    let fits = brackets.nth(SAFE_DEPTH).is_none()
        || Payload::parse(format!("[[{}]]", part.text())).is_ok();
    if fits { Ok(()) } else { Err(Misfit::TooDeep) }
}

impl Misfit {
    /// The failure of the Map state whose item at `index` this is.
    pub fn failure(self, state: &str, index: u64) -> Failure {
        let result = match self {
            Self::TooLarge { limit_bytes } => {
                format!("a child's input larger than {limit_bytes} bytes")
            }
            Self::TooDeep => "a batch nested too deeply".to_owned(),
        };
        Failure::new(DATA_LIMIT, format!("Item {index} of the state '{state}' makes {result}."))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_batch_has_the_text_of_its_items_whether_or_not_it_is_in_pieces() {
        let (compact, spaced) = (Payload::from(json!({"a": 1})), Payload::trusted("[ 2 ]"));
        for (shared, second, expected) in [
            (None, &compact, r#"{"Items":[{"a":1},{"a":1}]}"#),
            (None, &spaced, r#"{"Items":[{"a":1},[ 2 ]]}"#),
            (Some(&compact), &compact, r#"{"BatchInput":{"a":1},"Items":[{"a":1},{"a":1}]}"#),
            (Some(&spaced), &compact, r#"{"BatchInput":[ 2 ],"Items":[{"a":1},{"a":1}]}"#),
        ] {
            let batcher =
                Batcher { max_items: None, max_bytes: None, batch_input: shared.cloned() };
            let mut batch = Batch::default();
            for item in [&compact, second] {
                assert!(batch.add(&batcher, item, expected.len()).unwrap().is_none());
            }
            let (full, items) = batch.add(&batcher, &compact, expected.len()).unwrap().unwrap();
            assert_eq!((full.text(), full.size(), items), (expected, expected.len(), 2));
            assert_eq!(full.pieces().is_some(), !expected.contains(' '));
        }
    }
}
