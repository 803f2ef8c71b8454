//! `check`: whether the data looks as it should.
//!
//! The work is in the [`review`] of a snapshot, which is made once and [kept](reviews). A question
//! picks from its cases, and adds what depends on the asker or the hour: [`bounds`] and acceptances.

pub mod accept;
mod bounds;
mod expected;
mod finding;
mod review;
mod reviews;
mod scope;
pub mod settings;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::accept::Acceptances;
use self::expected::Bounds;
pub use self::finding::{Acceptance, Evidence, Finding, Rule, Severity, Unit};
use self::finding::{finding_id, listed};
pub(super) use self::reviews::Reviews;
use self::scope::Scope;
use super::page::Page;
use super::request::snapshot_request;
use super::view::{View, share};
use super::{Answer, Cell, ErrorKind, Question, Result, Service, Size, Table, When};

snapshot_request! {
    /// Flag what departs from like units, from the past, or from a dataset's settings
    pub struct CheckRequest {
        /// Datasets' names, globs over them, or folders [default: all datasets]
        #[arg(value_name = "DATASET")]
        pub datasets: Vec<String>,
        /// Only what this snapshot raised
        #[arg(long)]
        pub new: bool,
        /// Also show the findings that have been accepted
        #[arg(long)]
        pub accepted: bool,
        /// Let a dataset lose this share of its objects and bytes [default: 0]
        #[arg(long, value_name = "PERCENT")]
        pub max_drop: Option<f64>,
        /// Let a count fall this far short of what like folders call for [default: as far as theirs do]
        #[arg(long, value_name = "PERCENT")]
        pub max_deviation: Option<f64>,
        /// Let a dataset have this many empty files where none are usual [default: 0]
        #[arg(long, value_name = "N")]
        pub max_empty: Option<u64>,
        /// Flag a snapshot older than this date, time or age [default: 3d, or twice the usual interval; none with --at]
        #[arg(long, value_name = "WHEN")]
        pub max_age: Option<When>,
        /// Expect at least this many objects in each
        #[arg(long, value_name = "N")]
        pub min_objects: Option<u64>,
        /// Expect at most this many objects in each
        #[arg(long, value_name = "N")]
        pub max_objects: Option<u64>,
        /// Expect each to be at least this large
        #[arg(long, value_name = "SIZE")]
        pub min_size: Option<Size>,
        /// Expect each to be at most this large
        #[arg(long, value_name = "SIZE")]
        pub max_size: Option<Size>,
        /// Leave out these rules
        #[arg(long, value_name = "RULE", value_delimiter = ',')]
        pub skip: Vec<Rule>,
        /// Show at most this many findings [default: 1000; all in CSV]
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
    }
}

/// What was flagged, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckAnswer {
    pub snapshot: DateTime<Utc>,
    /// True when there is no problem that nobody has accepted.
    pub ok: bool,
    /// How many datasets or folders were checked.
    pub checked: usize,
    /// How many findings there are, shown or not, and how many of them fail the check.
    pub flagged: usize,
    pub problems: usize,
    /// How many have been accepted. They are among the findings only if asked for.
    pub accepted: usize,
    /// Problems first, then notes, then what was accepted.
    pub findings: Vec<Finding>,
    /// The sources that are left out because they are copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
}

/// A finding with the snapshots that gave it its severity, and that last showed it worse.
struct Dated {
    finding: Finding,
    raised: DateTime<Utc>,
    worsened: DateTime<Utc>,
}

impl Question for CheckRequest {
    const NAME: &'static str = "check";
    type Answer = CheckAnswer;

    fn unlimited(&self) -> Option<Self> {
        self.limit.is_none().then(|| Self { limit: Page::most(None), ..self.clone() })
    }

    fn answer(self, service: &Service) -> Result<CheckAnswer> {
        let page = Page::new(None, self.limit)?;
        let view = View::open(service)?;
        let moments = view.moments(self.source.as_deref(), self.at)?;
        let scopes = Scope::of(&view, &moments, &self.datasets)?;
        let checked = scopes.iter().map(|scope| scope.targets.len()).sum();
        if checked == 0 && (self.min_objects.is_some() || self.min_size.is_some()) {
            let why =
                "there is no dataset to hold to these minimums; see the patterns in `sources`";
            return Err(ErrorKind::NotFound.because(why));
        }
        let mut findings = Vec::new();
        for scope in &scopes {
            findings.extend(self.findings(&view, scope)?);
        }
        let accepted = findings.iter().filter(|finding| finding.accepted.is_some()).count();
        findings.retain(|finding| self.accepted || finding.accepted.is_none());
        findings.sort_by_key(|it| (it.accepted.is_some(), it.severity, it.rule));
        let problems = findings.iter().filter(|finding| finding.is_open_problem()).count();
        Ok(CheckAnswer {
            snapshot: view.oldest(scopes.iter().map(|scope| &scope.moment)),
            ok: problems == 0,
            checked,
            flagged: findings.len(),
            problems,
            accepted,
            findings: page.cut(findings).0,
            copies: if self.source.is_none() { view.copies() } else { Vec::new() },
        })
    }
}

impl CheckRequest {
    /// Those of one source, accepted or not.
    fn findings(&self, view: &View, scope: &Scope) -> Result<Vec<Finding>> {
        let Self { min_objects, max_objects, min_size, max_size, .. } = *self;
        let mut all = Vec::from_iter(bounds::staleness(view, scope.moment, self.max_age, self.at)?);
        all.extend(bounds::unmet(
            view,
            scope,
            Bounds { min_objects, max_objects, min_size, max_size },
        )?);
        all.extend(scope.reviewed(view)?);
        all.retain(|it| !self.skip.contains(&it.finding.rule));
        self.tolerate(&mut all, scope)?;

        // In a frozen dataset, whatever a change has caused is that one change.
        let frozen = all
            .iter()
            .map(|it| &it.finding)
            .filter(|it| it.rule == Rule::Frozen)
            .cloned()
            .collect_vec();
        let is_effect = |it: &Finding| {
            let is_cause = |cause: &Finding| {
                it.prefix.starts_with(&cause.prefix) && it.first_seen >= cause.first_seen
            };
            it.rule > Rule::Required && frozen.iter().any(is_cause)
        };
        let (acceptances, now) = (Acceptances::of(view)?, scope.moment.snapshot.time);
        let mut findings = Vec::new();
        for Dated { mut finding, raised, worsened } in
            all.into_iter().filter(|it| !is_effect(&it.finding))
        {
            finding.accepted = acceptances.covering(&finding).cloned();
            let has_come_back = worsened == now && acceptances.is_outgrown_by(&finding);
            if !self.new || raised == now || has_come_back {
                findings.push(scope.attribute(finding));
            }
        }
        Ok(findings)
    }

    /// Takes out what the request lets pass.
    fn tolerate(&self, all: &mut Vec<Dated>, scope: &Scope) -> Result<()> {
        let max_drop = self.max_drop.map(|it| share("max_drop", it)).transpose()?;
        let max_deviation = self.max_deviation.map(|it| share("max_deviation", it)).transpose()?;
        let mut sums = HashMap::<_, (u64, u64)>::default();
        let key =
            |it: &Finding| (it.rule, scope.holder(&it.prefix).map(|target| &target.folder.path));
        for Dated { finding, .. } in all.iter() {
            let (files, bytes) = sums.entry(key(finding)).or_default();
            *files += finding.evidence.affected;
            *bytes = bytes.saturating_add(finding.evidence.bytes.unwrap_or(0));
        }
        let is_within = |limit: Option<f64>, part: u64, rest: u64| {
            limit.is_some_and(|limit| part as f64 <= limit * (part as f64 + rest as f64))
        };
        all.retain(|Dated { finding, .. }| {
            let ((files, bytes), evidence) = (sums[&key(finding)], &finding.evidence);
            let is_tolerated = match (finding.rule, scope.holder(&finding.prefix)) {
                (Rule::Drop, Some(holder)) => {
                    let left = &holder.folder.totals;
                    is_within(max_drop, files, left.objects())
                        && is_within(max_drop, bytes, left.bytes().unwrap_or(0))
                }
                (Rule::Siblings, _) => is_within(max_deviation, evidence.affected, evidence.found),
                (Rule::Empty, _) => self.max_empty.is_some_and(|most| files <= most),
                _ => false,
            };
            !is_tolerated
        });
        Ok(())
    }
}

impl Answer for CheckAnswer {
    fn has_more(&self) -> bool {
        self.findings.len() < self.flagged
    }

    fn table(&self) -> Table {
        table(&self.findings)
    }
}

fn table(findings: &[Finding]) -> Table {
    let columns = [
        "source",
        "rule",
        "dataset",
        "prefix",
        "message",
        "id",
        "severity",
        "first_seen",
        "owner",
        "unit",
        "expected",
        "found",
        "affected",
        "example",
        "accepted",
    ];
    Table::of(columns, findings, |finding| {
        let evidence = &finding.evidence;
        [
            Cell::text(&finding.source),
            Cell::name(finding.rule),
            Cell::maybe(finding.dataset.as_ref(), Cell::text),
            Cell::text(&finding.prefix),
            Cell::text(&evidence.message),
            Cell::text(&finding.id),
            Cell::name(finding.severity),
            Cell::text(finding.first_seen.date_naive()),
            Cell::maybe(finding.owner.as_ref(), Cell::text),
            Cell::name(evidence.unit),
            Cell::Count(evidence.expected),
            Cell::Count(evidence.found),
            Cell::Count(evidence.affected),
            Cell::maybe(evidence.examples.first(), Cell::text),
            Cell::maybe(finding.accepted.as_ref(), |it| Cell::text(&it.why)),
        ]
    })
}
