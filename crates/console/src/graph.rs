//! A workflow's picture on a page, with pan and zoom.

use dandori_authoring::graph::{Flow, Marks};
use maud::{Markup, html};
use serde_json::Value;

use crate::glyph::Glyph;
use crate::link::Address;
use crate::parts;

/// Draws `definition`. Given the page's address, each state is a link that selects it there.
pub(crate) fn panel(definition: &Value, marks: Option<&Marks>, here: Option<&Address>) -> Markup {
    let flow = Flow::read(definition);
    let link = |state: &str| Some(here?.selecting(state).href());
    let buttons = [
        ("1.25", "Zoom in", Glyph::Plus),
        ("0.8", "Zoom out", Glyph::Minus),
        ("fit", "Fit to view", Glyph::Frame),
    ];
    html! {
        #graph .graph data-reveal=(INSPECTOR) {
            .viewport tabindex="0" role="group" aria-label="Graph. Arrow keys pan; plus, minus and 0 zoom." {
                (flow.draw().element(marks, here.and_then(|here| here.get("state")), link))
            }
            .zoom {
                @for (factor, name, glyph) in buttons { button.square type="button" data-zoom=(factor) aria-label=(name) title=(name) { (glyph) } }
            }
        }
    }
}

/// Selects the [`inspector`], which in a narrow window lies below the graph.
pub(crate) const INSPECTOR: &str = ".card:has(> #inspector)";

impl Address<'_> {
    /// The same page with another state selected.
    pub(crate) fn selecting(&self, state: &str) -> Self {
        self.without(&["visit", "find", "attempt"]).with("state", state)
    }
}

/// The panel beside a graph, which scrolls within the graph's height.
pub(crate) fn inspector(title: &str, aside: Markup, content: Markup) -> Markup {
    parts::card(
        title,
        aside,
        html! { #inspector .inspector.pad.stack tabindex="0" role="group" aria-label="Details" { (content) } },
    )
}
