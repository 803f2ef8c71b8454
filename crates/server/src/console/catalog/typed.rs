//! Numbers and lists as people type them into the catalog's forms.

use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;

use crate::console::extract;
use crate::console::reply::Problem;

const COUNTS: [&str; 5] = ["min_objects", "max_objects", "max_empty", "inodes", "depth"];
const PERCENTAGES: [&str; 3] = ["headroom", "max_drop", "max_deviation"];

/// A form's fields, in which `1,000` is a count and `10%` a percentage.
pub(in crate::console) struct Typed<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Typed<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &()) -> Result<Self, Problem> {
        let mut fields = extract::pairs(request).await?;
        for (name, value) in &mut fields {
            if COUNTS.contains(&name.as_str()) {
                *value = count(value).ok_or_else(|| {
                    Problem::invalid(format!("{value:?} is not a whole number, such as 1,000."))
                })?;
            } else if PERCENTAGES.contains(&name.as_str()) {
                let number = value.trim().trim_end_matches('%').trim_end();
                *value = number.parse::<f64>().map(|it| it.to_string()).map_err(|_| {
                    Problem::invalid(format!("{value:?} is not a percentage, such as 2.5."))
                })?;
            }
        }
        extract::decode(&fields).map(Self)
    }
}

/// The digits of a count. Separators must set off thousands, since `1,5` may mean one and a half.
fn count(typed: &str) -> Option<String> {
    let groups: Vec<_> = typed.trim().split([',', ' ', '_', '\u{a0}', '\u{202f}']).collect();
    let digits = groups.concat();
    let is_grouped = groups[1..].iter().all(|group| group.len() == 3);
    (is_grouped && digits.parse::<u64>().is_ok()).then_some(digits)
}

/// Whether it looks like `a, b`. A comma between braces belongs to a glob.
pub(super) fn is_list(typed: &str) -> bool {
    typed.contains(',') && !typed.contains('{') && !typed.starts_with("s3://")
}

/// Each name of each list, but for the lists that are names themselves.
pub(super) fn split_lists(typed: &[String], is_name: impl Fn(&str) -> bool) -> Vec<String> {
    let mut names = Vec::new();
    for text in typed {
        if is_list(text) && !is_name(text) {
            let parts = text.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.extend(parts.map(str::to_owned));
        } else {
            names.push(text.clone());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_may_set_off_its_thousands_and_nothing_else() {
        for typed in ["1000", "1,000", " 1000 ", "1 000", "1_000"] {
            assert_eq!(count(typed).as_deref(), Some("1000"), "{typed}");
        }
        for typed in ["1,5", "1.000", "-1", "ten", ",", "1,000,00"] {
            assert_eq!(count(typed), None, "{typed}");
        }
    }

    #[test]
    fn a_list_is_split_unless_it_is_a_name_or_a_glob() {
        let typed = ["a, b,c,", "x,y", "{m,n}/*"].map(String::from);
        assert_eq!(split_lists(&typed, |name| name == "x,y"), ["a", "b", "c", "x,y", "{m,n}/*"]);
    }
}
