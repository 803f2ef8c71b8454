//! Forms. A filter's fields take their values from the page's address, and lead back to it.

use maud::{Markup, Render, html};

use crate::link::Address;

impl Address<'_> {
    /// The fields as hidden inputs, so that a form keeps what it does not show.
    pub(crate) fn hidden(&self) -> Markup {
        html! { @for (name, value) in &self.fields { input type="hidden" name=(name) value=(value); } }
    }

    /// A search box, which filters as one types.
    pub(crate) fn search(&self, label: &str, name: &str, hint: &str) -> Markup {
        html! { label.wide { span { (label) } input type="search" name=(name) value=[self.get(name)] placeholder=(hint); } }
    }

    pub(crate) fn input(&self, label: &str, name: &str, hint: &str) -> Markup {
        html! { label { span { (label) } input name=(name) value=[self.get(name)] placeholder=(hint); } }
    }

    pub(crate) fn wide_input(&self, label: &str, name: &str, hint: &str) -> Markup {
        html! { label.wide { span { (label) } input name=(name) value=[self.get(name)] placeholder=(hint); } }
    }

    pub(crate) fn tick(&self, label: &str, name: &str) -> Markup {
        html! { label.tick { input type="checkbox" name=(name) value="true" checked[self.get(name).is_some()]; (label) } }
    }

    pub(crate) fn select(
        &self,
        label: &str,
        name: &str,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Markup {
        html! { label { span { (label) } select name=(name) { (self.options(name, options)) } } }
    }

    /// Options as values and names. A value in the address that is none of them is shown as it is.
    pub(crate) fn options(
        &self,
        name: &str,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Markup {
        let chosen = self.get(name).unwrap_or_default();
        let mut options: Vec<_> = options.into_iter().collect();
        if !chosen.is_empty() && options.iter().all(|(value, _)| value != chosen) {
            options.push((chosen.into(), chosen.into()));
        }
        html! { @for (value, text) in options { option value=(value) selected[value == chosen] { (text) } } }
    }

    /// The heading of a column that sorts by `key`, given the column by which the table is sorted now.
    pub(crate) fn sorter(&self, label: &str, key: &str, sorted: &str, numeric: bool) -> Markup {
        let descending = self.get("order").map_or(numeric, |order| order == "desc");
        let mut next = self.without(&["offset", "order"]).with("sort", key);
        if key == sorted {
            next = next.with("order", if descending { "asc" } else { "desc" });
        }
        let direction =
            (key == sorted).then_some(if descending { "descending" } else { "ascending" });
        html! { th.number[numeric] aria-sort=[direction] { a href=(next.href()) data-swap { (label) } } }
    }

    /// The links to the pages of `size` rows before and after this one.
    pub(crate) fn neighbours(
        &self,
        size: usize,
        more: bool,
    ) -> [(&'static str, Option<String>); 2] {
        let offset = self.offset();
        let at = |offset: usize| self.with("offset", offset).href();
        [
            ("Previous", (offset > 0).then(|| at(offset.saturating_sub(size)))),
            ("Next", more.then(|| at(offset.saturating_add(size)))),
        ]
    }

    pub(crate) fn offset(&self) -> usize {
        self.get("offset").and_then(|offset| offset.parse().ok()).unwrap_or(0)
    }
}

/// Options from constant pairs of value and name.
pub(crate) fn choices<const N: usize>(pairs: [(&str, &str); N]) -> [(String, String); N] {
    pairs.map(|(value, name)| (value.into(), name.into()))
}

/// A form that floats over the page when a button with `popovertarget=id` is pressed.
pub(crate) fn dialog(
    id: &str,
    title: &str,
    action: &str,
    fields: Markup,
    confirm: impl Render,
) -> Markup {
    popup(
        id,
        title,
        html! { form.stack method="post" action=(action) { (fields) .row { (confirm) (cancel(id)) } } },
    )
}

/// The same with any content.
pub(crate) fn popup(id: &str, title: &str, content: Markup) -> Markup {
    html! { div id=(id) popover="auto" role="dialog" aria-label=(title) { .stack { h2 { (title) } (content) } } }
}

pub(crate) fn cancel(popup: &str) -> Markup {
    html! { button type="button" popovertarget=(popup) popovertargetaction="hide" { "Cancel" } }
}

/// A labelled box for JSON.
pub(crate) fn text_area(label: &str, name: &str, text: &str, rows: usize) -> Markup {
    html! { label { span { (label) } textarea name=(name) rows=(rows) spellcheck="false" { (text) } } }
}
