//! Numbers, sizes and times as people read them. Times are in UTC.

use chrono::{DateTime, SecondsFormat, Utc};
use dandori_catalog::questions::readable_size;
pub(crate) use dandori_catalog::questions::{counted, readable_count as count};
use maud::{Markup, html};

/// Stands for a value that is not known.
pub(crate) const UNKNOWN: &str = "–";

/// `1.5 TiB`, as on the command line
pub(crate) fn size(bytes: impl Into<Option<u64>>) -> String {
    bytes.into().map_or(UNKNOWN.into(), readable_size)
}

/// A gain or loss, with its sign and colour.
pub(crate) fn change(amount: Option<i64>, unit: impl Fn(u64) -> String) -> Markup {
    html! {
        @match amount.unwrap_or(0) {
            0 => span.soft { (UNKNOWN) },
            gain @ 1.. => span.toned.good { "+" (unit(gain.unsigned_abs())) },
            loss => span.toned.bad { "−" (unit(loss.unsigned_abs())) },
        }
    }
}

/// Whole cents, or two significant digits of less than a cent.
pub(crate) fn money(amount: f64, currency: &str) -> String {
    let cents = (amount * 100.0).round() as u64;
    let number = if amount > 0.0 && amount < 0.01 {
        format!("{amount:.*}", (1.0 - amount.log10().floor()) as usize)
    } else {
        format!("{}.{:02}", count(cents / 100), cents % 100)
    };
    if currency == "USD" { format!("${number}") } else { format!("{number} {currency}") }
}

pub(crate) fn dollars(amount: f64) -> String {
    money(amount, "USD")
}

/// A length of time, in its two largest units.
pub(crate) fn span(millis: i64) -> String {
    let seconds = millis / 1000;
    match seconds {
        ..1 => format!("{} ms", millis.max(0)),
        1..60 => format!("{:.1} s", (millis / 100) as f64 / 10.0),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        _ => format!("{} d {} h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// `2026-06-01 01:00 UTC`
pub(crate) fn minute(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// A time as requests spell it.
pub(crate) fn exact(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// `3 hours ago`, with the exact time as its tooltip.
pub(crate) fn ago(time: DateTime<Utc>, now: DateTime<Utc>) -> Markup {
    let seconds = (now - time).num_seconds().max(0).unsigned_abs();
    let age = match seconds {
        ..60 => "just now".into(),
        60..3600 => format!("{} min ago", seconds / 60),
        3600..172_800 => counted(seconds / 3600, "hour") + " ago",
        _ => counted(seconds / 86_400, "day") + " ago",
    };
    html! { time datetime=(exact(time)) title=(exact(time)) { (age) } }
}

/// At most this many characters of `text`, and a sign if there are more.
pub(crate) fn cut(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `TIMED_OUT` as `Timed out`.
pub(crate) fn words(constant: &str) -> String {
    let cased = |(place, letter): (usize, char)| {
        if place == 0 { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() }
    };
    constant.replace('_', " ").chars().enumerate().map(cased).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_as_people_write() {
        assert_eq!(money(1_002_003.0, "JPY"), "1,002,003.00 JPY");
        assert_eq!(
            [dollars(0.000_125_1), dollars(0.0), dollars(1234.567)],
            ["$0.00013", "$0.00", "$1,234.57"]
        );
        assert_eq!([span(-1), span(59_999), span(3_725_000)], ["0 ms", "59.9 s", "1 h 2 min"]);
        assert_eq!(words("TIMED_OUT"), "Timed out");
    }
}
