//! What a deployment did with each thing, so that nothing is dropped in silence.

use std::fmt;

use dandori_apps::Ignored;
use serde::Serialize;

use crate::context::printable;

/// What became of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Created,
    Updated,
    Unchanged,
    /// A function or a route, of which nothing is stored, is there to be used.
    Ready,
    /// It is needed and is not there.
    Missing,
    Ignored,
}

/// One line of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    pub outcome: Verb,
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Report(pub Vec<Line>);

impl Verb {
    pub fn of(is_new: bool, has_changed: bool) -> Self {
        match (is_new, has_changed) {
            (true, _) => Self::Created,
            (false, true) => Self::Updated,
            (false, false) => Self::Unchanged,
        }
    }
}

impl Report {
    pub fn add(&mut self, outcome: Verb, subject: String) {
        self.0.push(Line { outcome, subject, reason: None });
    }

    /// Things that have the same outcome for the same reason share a line.
    pub fn explain(&mut self, outcome: Verb, subject: &str, reason: &str) {
        let is_alike =
            |line: &&mut Line| line.outcome == outcome && line.reason.as_deref() == Some(reason);
        match self.0.iter_mut().find(is_alike) {
            Some(line) => line.subject.extend([", ", subject]),
            None => {
                let (subject, reason) = (subject.to_owned(), Some(reason.to_owned()));
                self.0.push(Line { outcome, subject, reason });
            }
        }
    }

    pub fn ignore<'a>(&mut self, ignored: impl IntoIterator<Item = &'a Ignored>) {
        for Ignored { subject, reason } in ignored {
            self.explain(Verb::Ignored, subject, reason);
        }
    }

    /// The lines that tell something new to one who has read `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let is_news = |line: &&Line| match line.outcome {
            Verb::Created | Verb::Updated => true,
            Verb::Unchanged => false,
            Verb::Ready | Verb::Missing | Verb::Ignored => !earlier.0.contains(line),
        };
        Self(self.0.iter().filter(is_news).cloned().collect())
    }

    pub fn log(&self) {
        for line in &self.0 {
            match line.outcome {
                Verb::Missing => tracing::warn!("{line}"),
                _ => tracing::info!("{line}"),
            }
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = format!("{:?}", self.outcome).to_lowercase();
        write!(f, "{outcome:9} {}", printable(&self.subject))?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {}", printable(reason)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
