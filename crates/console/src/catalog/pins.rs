//! Lists of objects that outlive their reports.

use dandori_catalog::questions::pins::{Pin, PinsAnswer};
use maud::{Markup, html};

use super::{Catalog, export};
use crate::link::{self, Address};
use crate::page::Page;
use crate::{controls, format, parts};

impl Catalog {
    /// Every pin, and the questions that can be asked of it.
    pub fn pins(&self, answer: Result<&PinsAnswer, &str>) -> Page {
        let here = Address::new(link::PINS, &());
        let pins = match answer {
            Ok(answer) => &answer.pins,
            Err(message) => return self.refused("Pins", &here, message),
        };
        let head = html! {
            th { "Pin" } th { "Folder" } th { "Snapshot" } th.number { "Objects" } th.number { "Size" } (parts::silent_column("Actions"))
        };
        let rows =
            html! { @for (place, pin) in pins.iter().enumerate() { (self.pin_row(place, pin)) } };
        let content = if pins.is_empty() {
            let advice = "A pin keeps a dataset's exact list of objects, such as the one that a model was trained on. Make one from a dataset's page.";
            parts::empty("No pins yet", html! { p { (advice) } })
        } else {
            html! { .stacked { (parts::table("Pins", head, rows)) } }
        };
        let count = format::counted(pins.len() as u64, "pin");
        self.page("Pins", &here, None, parts::card(count, export("pins", &here), content))
    }

    fn pin_row(&self, place: usize, pin: &Pin) -> Markup {
        let about = |path| Address::new(path, &()).with("pin", &pin.name);
        let dialog = format!("unpin-{place}");
        html! {
            tr {
                td.long { a href=(about(link::BREAKDOWN).href()) { (pin.name) } }
                td.long { code { (pin.prefix) } @if self.sources.len() != 1 { br; small { (pin.source) } } }
                td { (format::minute(pin.snapshot)) }
                td.number { (format::counted(pin.objects, "object")) }
                td.number { (format::size(pin.bytes)) }
                td.narrow {
                    a.button href=(about(link::CHANGES).with("source", &pin.source).with("by", "object").href()) { "Changes since" }
                    @if self.viewer.is_admin {
                        " " a.button href=(about(link::SYNC).with("dataset", &pin.prefix).href()) { "Sync" }
                        " " button.danger type="button" popovertarget=(dialog) { "Remove" }
                        @let fields = html! {
                            input type="hidden" name="name" value=(pin.name);
                            p.long { "The list of " strong { (pin.name) } " cannot be made again once its report has expired. The objects themselves stay." }
                        };
                        (controls::dialog(&dialog, "Remove this pin?", link::UNPIN, fields, html! { button.danger { "Remove pin" } }))
                    }
                }
            }
        }
    }
}

/// A button that pins the dataset and snapshot of the address `what`.
pub(super) fn button(what: &Address) -> Markup {
    let fields = html! {
        (what.hidden())
        p.soft { "This keeps the dataset's exact list of objects in this snapshot, also after its report has expired." }
        label { span { "Name of the pin" } input name="name" required placeholder="training-run-42"; }
    };
    html! {
        button type="button" popovertarget="pin" { "Pin" }
        (controls::dialog("pin", "Pin this dataset", link::PINS, fields, html! { button.primary { "Make pin" } }))
    }
}
