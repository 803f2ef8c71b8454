//! What the front page is asked, which its cards and its list both follow.

use serde::{Deserialize, Serialize};

/// What the front page is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQuery {
    /// Part of the workflows' names, in any case.
    pub search: Option<String>,
    /// Only the workflows with failures, those with the most first.
    #[serde(default)]
    pub failing: bool,
    pub offset: Option<usize>,
    period: Option<Period>,
    /// Longer lists in the cards.
    #[serde(default)]
    pub(super) more: bool,
}

impl ListQuery {
    pub fn period(&self) -> Period {
        self.period.unwrap_or_default()
    }

    /// How many rows a card has.
    pub fn card_rows(&self) -> usize {
        if self.more { 50 } else { 6 }
    }

    /// How many of one workflow's waiting tasks are listed.
    pub fn waiting_tasks(&self) -> usize {
        if self.more { 20 } else { 2 }
    }
}

/// How far back failures count.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Period {
    #[serde(rename = "1h")]
    Hour,
    #[default]
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
}

impl Period {
    pub fn millis(self) -> i64 {
        [1, 24, 7 * 24][self as usize] * 3_600_000
    }

    pub(super) fn words(self) -> &'static str {
        ["the last hour", "the last 24 hours", "the last 7 days"][self as usize]
    }
}
