//! The rows of an S3 Inventory report as items.

use std::collections::HashSet;
use std::thread;

use dandori_asl::Payload;
use dandori_inventory::Report;
use dandori_storage::Location;
use serde_json::Value;

use super::ahead::ahead;
use super::sink::{Sink, Stop};
use crate::aws::capitalize;

/// However small a report's file is, opening it takes a thread and buffers.
const MIN_FILE_BYTES: u64 = 4 << 20;

/// The report's files are read on the same terms as `manifest`: its role, payer and owner.
pub fn read(manifest: &Location, sink: &mut Sink) -> Result<(), Stop> {
    if manifest.version().id.is_some() {
        return Err(sink.fail("VersionId is not supported for an inventory manifest"));
    }
    let report = Report::open(manifest).map_err(|error| sink.fail(error))?;
    let keys = report.columns.iter().map(|name| format!("{}:", Value::from(pascal_case(name))));
    let (keys, mut buffer) = (Vec::from_iter(keys), Vec::new());
    // Only a manifest that names a column twice makes rows that are not compact.
    let is_compact = HashSet::<&String>::from_iter(&keys).len() == keys.len();
    let payload = if is_compact { Payload::compact } else { Payload::trusted };
    thread::scope(|scope| {
        let openings = report.files.iter().map(|file| {
            let open = || {
                let mut batches = report.text_rows(manifest.stores(), file)?;
                Ok::<_, dandori_inventory::Error>(batches.next().into_iter().chain(batches))
            };
            let opening = thread::Builder::new().spawn_scoped(scope, open);
            ((file, opening), file.size.max(MIN_FILE_BYTES))
        });
        for (file, opening) in ahead(openings) {
            sink.enter(&file.location);
            for batch in opening?.join().map_err(|_| sink.fail("it is corrupt"))?? {
                for row in batch?.rows() {
                    sink.push_payload(None, || payload(as_object(&keys, row, &mut buffer)))?;
                }
            }
        }
        Ok(())
    })
}

/// A row as JSON. Each of `keys` is written out already, with its colon.
fn as_object<'a>(
    keys: &[String],
    row: impl Iterator<Item = &'a str>,
    buffer: &mut Vec<u8>,
) -> String {
    buffer.clear();
    for (key, field) in keys.iter().zip(row) {
        buffer.push(if buffer.is_empty() { b'{' } else { b',' });
        buffer.extend_from_slice(key.as_bytes());
        let _cannot_fail = serde_json::to_writer(&mut *buffer, field);
    }
    buffer.push(b'}');
    String::from_utf8(buffer.clone()).unwrap_or_default()
}

/// As a CSV report's manifest names a column: `e_tag` is `ETag`.
fn pascal_case(name: &str) -> String {
    name.split('_').map(capitalize).collect()
}
