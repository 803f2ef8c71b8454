//! The catalog's pages.

mod breakdown;
mod changes;
mod checks;
mod cost;
mod dataset;
mod datasets;
mod fit;
mod folders;
mod frame;
mod pins;
mod settings;
mod sources;
mod sql;
mod sync;

use dandori_catalog::questions::sources::Source;
use maud::{Markup, Render, html};

pub use self::dataset::{DatasetAnswers, DatasetQuery};

use self::frame::{in_scope, refusal};
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::Viewer;
use crate::{format, parts};

/// How many rows a page of a table has, unless its request has a limit.
pub const PAGE_ROWS: usize = 100;

/// What every page of the catalog shows besides its own answer. Each method is one page.
pub struct Catalog {
    pub viewer: Viewer,
    pub sources: Vec<Source>,
}

/// A link to REST's CSV form of the question `name`, with the page's filters and without its paging.
fn export(name: &str, here: &Address) -> Markup {
    let path = format!("/api/v1/catalog/{name}.csv");
    let address = Address { path: &path, ..here.without(&["offset", "limit", "trend"]) };
    html! { a.button href=(address.href()) download { (Glyph::Download) "CSV" } }
}

/// The address of a page about one folder of one source, in the snapshot of the page `here`.
fn about(here: &Address, path: &str, source: &str, prefix: &str) -> String {
    in_scope(here, path).with("source", source).with("prefix", prefix).href()
}

/// The address of a dataset's page.
fn dataset_link(here: &Address, source: &str, name: &str) -> String {
    in_scope(here, link::DATASET).with("source", source).with("name", name).href()
}

/// Shows the sizes in the fields `names` with a unit, where that loses nothing.
fn with_units<'a>(mut here: Address<'a>, names: &[&str]) -> Address<'a> {
    for (_, value) in here.fields.iter_mut().filter(|(name, _)| names.contains(&name.as_str())) {
        let Ok(bytes) = value.parse::<u64>() else { continue };
        let size = bytesize::ByteSize(bytes);
        let spellings = [size.display().iec(), size.display().si()]
            .map(|text| text.to_string().replace(".0 ", " "));
        if let Some(short) = spellings.into_iter().find(|short| short.parse() == Ok(size)) {
            *value = short;
        }
    }
    here
}

/// A card's foot for `shown` rows of a table that is paged by offset.
fn rows_pager(here: &Address, shown: usize, more: bool, total: impl Render) -> Markup {
    let size = here.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(PAGE_ROWS);
    let [first, last] =
        [1, shown].map(|row| format::count(here.offset().saturating_add(row) as u64));
    parts::pager(
        html! { @if shown > 0 { "Rows " (first) " to " (last) (total) } },
        here.neighbours(size, more),
    )
}

/// The colour of a storage class, which is the same on every page.
fn class_hue(class: &str) -> &'static str {
    const CLASSES: [&str; 6] =
        ["STANDARD", "INTELLIGENT_TIERING", "STANDARD_IA", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"];
    CLASSES.iter().position(|&known| known == class).map_or("quiet", crate::charts::hue)
}
