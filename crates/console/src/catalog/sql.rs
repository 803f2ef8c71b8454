//! SQL over the catalog's tables.

use dandori_catalog::questions::Cell;
use dandori_catalog::questions::sql::{SqlAnswer, SqlRequest};
use maud::{Markup, html};

use super::{Catalog, export, in_scope};
use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::page::Page;
use crate::parts::{self, Tone};
use crate::{code, format};

const EXAMPLES: [(&str, &str); 4] = [
    (
        "Largest objects",
        "SELECT key, size, storage_class\nFROM objects\nORDER BY size DESC\nLIMIT 20",
    ),
    (
        "Bytes by class",
        "SELECT storage_class, count(*) AS objects, sum(size) AS bytes\nFROM objects\nGROUP BY 1\nORDER BY 3 DESC",
    ),
    ("Folders", "SELECT *\nFROM folders\nLIMIT 20"),
    ("Datasets", "SELECT *\nFROM datasets\nLIMIT 20"),
];

impl Catalog {
    /// The query, and its rows or its error once there is one.
    pub fn sql(&self, request: &SqlRequest, answer: Option<Result<&SqlAnswer, &str>>) -> Page {
        let here = Address::new(link::SQL, request);
        let scope = in_scope(&here, here.path);
        let body = html! {
            form #filters .stack action=(here.path) {
                (here.carry(here.path, &["source", "at", "pin"]).hidden())
                textarea name="query" rows="6" aria-label="Query" spellcheck="false" required placeholder=(EXAMPLES[0].1) {
                    (request.query.as_deref().unwrap_or_default())
                }
                .row {
                    button.primary title="Ctrl+Enter" { (Glyph::Play) "Run" }
                    @for (name, query) in EXAMPLES { a.button href=(scope.with("query", query).href()) { (name) } }
                }
            }
            @match answer {
                Some(Ok(answer)) => (rows(&self.as_shown(&here, answer.snapshot), answer)),
                Some(Err(message)) => div role="alert" { (parts::banner(Tone::Bad, html! { pre tabindex="0" { (message) } })) },
                None => section.card { (parts::empty("Ask anything", html! {
                    p { "Write one SELECT over the tables " code { "objects" } ", " code { "folders" } " and " code { "datasets" } ", or start from an example." }
                })) },
            }
        };
        self.page("SQL", &here, answer.and_then(Result::ok).map(|answer| answer.snapshot), body)
    }
}

fn rows(here: &Address, answer: &SqlAnswer) -> Markup {
    if let Some(ddl) = &answer.ddl {
        return code::plain(ddl);
    }
    let cells: Vec<_> = answer.rows.iter().map(|row| row.cells(&answer.columns)).collect();
    let is_numeric = |column: usize| cells.iter().any(|row| matches!(row[column], Cell::Number(_)));
    let numeric: Vec<_> = (0..answer.columns.len()).map(is_numeric).collect();
    let head = html! { @for (name, &numeric) in answer.columns.iter().zip(&numeric) { th.number[numeric] { (name) } } };
    let rows = html! {
        @for row in &cells {
            tr { @for (cell, &numeric) in row.iter().zip(&numeric) {
                td.mono.number[numeric] {
                    @match cell { Cell::Text(text) | Cell::Number(text) => (text), _ => span.soft { "null" } }
                }
            } }
        }
    };
    let content = html! {
        (parts::table("Rows", head, rows))
        @if answer.truncated { footer { "There are more rows. Narrow the query, or take the CSV file, which holds up to a million." } }
    };
    parts::card(format::counted(answer.rows.len() as u64, "row"), export("sql", here), content)
}
