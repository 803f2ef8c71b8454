//! The form for a dataset's settings.

use dandori_catalog::questions::check::settings::DatasetSettings;
use maud::{Markup, html};

use super::with_units;
use crate::controls;
use crate::link::{self, Address};

/// A button that opens the form, for the dataset of the page `here`.
pub(super) fn button(here: &Address, settings: &DatasetSettings) -> Markup {
    let now = with_units(Address::new(link::DATASET, settings), &["min_size", "max_size"]);
    let fields = html! {
        (here.carry(here.path, &["name", "source"]).hidden())
        input type="hidden" name="back" value=(here.href());
        // The server refuses a form that was filled in from other settings than it has.
        input type="hidden" name="was" value=(serde_json::to_string(settings).unwrap_or_default());
        (now.input("Owner", "owner", "Who answers for it"))
        (now.input("Description", "description", "What it is"))
        (controls::text_area("Leave out of checks, one glob a line", "ignore", &settings.ignore.join("\n"), 2))
        (controls::text_area("Each unit must have, one glob a line", "require", &settings.require.join("\n"), 2))
        .filters {
            (now.input("Fewest objects", "min_objects", "Any"))
            (now.input("Most objects", "max_objects", "Any"))
            (now.input("Least size", "min_size", "Any"))
            (now.input("Most size", "max_size", "Any"))
        }
        (now.tick("Frozen: any later change is a problem", "frozen"))
    };
    html! {
        button type="button" popovertarget="settings" { "Settings" }
        (controls::dialog("settings", "Dataset settings", link::DATASET, fields, html! { button.primary { "Save settings" } }))
    }
}
