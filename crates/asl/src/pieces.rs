//! A large object as a list of pieces, so that a state which changes a few of its fields shares the
//! rest with its input. What is shared is not copied, written out, hashed or stored again.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::measure::Measure;
use crate::{Data, Document, Payload};

/// A value of more than this weight is a piece by itself, and lighter fields are gathered up to it.
/// That is 64 KiB of one string, or some 7 KB of small objects.
const PIECE_WEIGHT: usize = 64 << 10;

/// No JSON weighs more than this for each byte of its text: `[0,0,0]` comes nearest.
const MOST_WEIGHT_PER_BYTE: usize = size_of::<Value>();

/// One or more neighbouring fields of an object.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The key of one large field. Without it, the payload is an object of some small fields.
    pub key: Option<Arc<str>>,
    pub payload: Payload,
}

impl Piece {
    pub(crate) fn field(&self, name: &str) -> Option<Document<'_>> {
        match &self.key {
            Some(key) => (**key == *name).then_some(Document::Payload(&self.payload)),
            None => Document::Payload(&self.payload).field(name),
        }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, Document<'_>)> {
        let large = self.key.as_deref().map(|key| (key, Document::Payload(&self.payload)));
        let small = self.key.is_none().then(|| self.payload.value().as_object()).flatten();
        let small = small.into_iter().flatten().map(|(key, value)| (key.as_str(), value.into()));
        large.into_iter().chain(small)
    }
}

pub(crate) fn is_large(measure: Measure) -> bool {
    measure.weight > PIECE_WEIGHT
}

/// Only a compact payload can be a piece, since a state's output has none of its input's spacing.
pub(crate) fn is_shareable(payload: &Payload) -> bool {
    payload.size() > PIECE_WEIGHT / MOST_WEIGHT_PER_BYTE
        && payload.is_compact()
        && is_large(payload.measure())
}

/// The object of these fields, whose keys differ.
pub(crate) fn assemble(fields: impl IntoIterator<Item = (String, Data)>) -> Payload {
    let mut assembly = Assembly::default();
    for (key, data) in fields {
        assembly.add_field(key, data);
    }
    assembly.finish()
}

/// The object with some fields replaced where they are, and new ones added at its end.
pub(crate) fn change(
    pieces: &[Piece],
    changes: impl IntoIterator<Item = (String, Data)>,
) -> Payload {
    let mut changes: IndexMap<String, Data> = changes.into_iter().collect();
    let mut assembly = Assembly::default();
    for (index, piece) in pieces.iter().enumerate() {
        // New fields join the last small ones, or each would leave a tiny piece behind.
        let takes_new_fields = index + 1 == pieces.len() && !changes.is_empty();
        if !takes_new_fields && !changes.keys().any(|key| piece.field(key).is_some()) {
            assembly.add_piece(piece.clone());
            continue;
        }
        for (key, old) in piece.fields() {
            // A replaced field leaves a stand-in, since removing it would shift all that follow.
            let new = changes.get_mut(key).map(|new| std::mem::replace(new, TAKEN));
            assembly.add_field(key.to_owned(), new.unwrap_or_else(|| old.to_data()));
        }
        changes.retain(|key, _| piece.field(key).is_none());
    }
    for (key, data) in changes {
        assembly.add_field(key, data);
    }
    assembly.finish()
}

const TAKEN: Data = Data::Built(Value::Null);

#[derive(Default)]
struct Assembly {
    pieces: Vec<Piece>,
    /// The small fields since the last piece.
    small: Map<String, Value>,
    small_weight: usize,
}

impl Assembly {
    fn add_field(&mut self, key: String, data: Data) {
        let data = match data {
            Data::Shared(payload) if !is_shareable(&payload) => Data::Built(payload.to_value()),
            data => data,
        };
        let measure = data.measure();
        if is_large(measure) {
            let payload = data.write_out(measure);
            return self.add_piece(Piece { key: Some(key.into()), payload });
        }
        self.small_weight += key.len() + measure.weight;
        self.small.insert(key, data.into_value());
        if self.small_weight > PIECE_WEIGHT {
            self.end_small_fields();
        }
    }

    fn add_piece(&mut self, piece: Piece) {
        self.end_small_fields();
        self.pieces.push(piece);
    }

    fn end_small_fields(&mut self) {
        if !self.small.is_empty() {
            let payload = Value::Object(std::mem::take(&mut self.small)).into();
            self.pieces.push(Piece { key: None, payload });
            self.small_weight = 0;
        }
    }

    fn finish(mut self) -> Payload {
        if self.pieces.is_empty() {
            return Value::Object(self.small).into();
        }
        self.end_small_fields();
        Payload::of_pieces(self.pieces)
    }
}

/// The length of what [`write`] writes.
pub(crate) fn size(pieces: &[Piece]) -> usize {
    let size = |piece: &Piece| match &piece.key {
        Some(key) => quoted(key).len() + ":".len() + piece.payload.size(),
        None => without_braces(piece.payload.text()).len(),
    };
    let commas = pieces.len().saturating_sub(1);
    "{}".len() + commas + pieces.iter().map(size).sum::<usize>()
}

/// Writes the object as `serde_json` would.
pub(crate) fn write(pieces: &[Piece], text: &mut String) {
    text.push('{');
    for (index, Piece { key, payload }) in pieces.iter().enumerate() {
        if index > 0 {
            text.push(',');
        }
        let Some(key) = key else {
            text.push_str(without_braces(payload.text()));
            continue;
        };
        text.extend([&quoted(key), ":"]);
        match payload.pieces() {
            Some(inner) => write(inner, text),
            None => text.push_str(payload.text()),
        }
    }
    text.push('}');
}

pub(crate) fn to_value(pieces: &[Piece]) -> Value {
    let fields = pieces.iter().flat_map(Piece::fields);
    fields.map(|(key, field)| (key, field.to_data().into_value())).collect()
}

pub(crate) fn measure(pieces: &[Piece]) -> Measure {
    let mut whole = Measure::EMPTY_OBJECT;
    for Piece { key, payload } in pieces {
        match key {
            Some(key) => whole.add_member(key.len(), payload.measure()),
            None => whole.add_members_of(payload.measure()),
        }
    }
    whole
}

fn quoted(key: &str) -> String {
    Value::from(key).to_string()
}

fn without_braces(object: &str) -> &str {
    object.get(1..object.len().saturating_sub(1)).unwrap_or_default()
}
