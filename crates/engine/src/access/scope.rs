//! Which machines, activities and functions are within someone's reach.

use std::sync::Arc;

use dandori_interpreter::Timestamp;
use dandori_store::Session;
use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::registry::kind;
use crate::{Code, Documents, Error, Result, names};

/// Names such as `orders-*`. By default, every name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Option<Vec<String>>", into = "Option<Vec<String>>")]
pub struct Patterns(Option<Arc<[GlobMatcher]>>);

impl Patterns {
    pub const EVERY_NAME: Self = Self(None);

    pub fn no_name() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_every_name(&self) -> bool {
        self.0.is_none()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.is_match(name)))
    }

    /// The patterns as they were written, unless every name matches.
    pub fn texts(&self) -> Option<Vec<String>> {
        Some(self.0.as_ref()?.iter().map(|it| it.glob().glob().to_owned()).collect())
    }

    fn union(&self, other: &Self) -> Self {
        let both = self.0.as_deref().zip(other.0.as_deref());
        Self(both.map(|(ours, theirs)| [ours, theirs].concat().into()))
    }
}

impl TryFrom<Option<Vec<String>>> for Patterns {
    type Error = String;

    fn try_from(texts: Option<Vec<String>>) -> Result<Self, String> {
        let compile = |text: &String| {
            // No name has these, so the pattern would silently match nothing.
            if text.is_empty() || text.contains([':', '/', ' ']) {
                return Err(format!("{text:?} must be one name or pattern, such as \"orders-*\""));
            }
            Glob::new(text).map(|glob| glob.compile_matcher()).map_err(|error| error.to_string())
        };
        texts.map(|texts| texts.iter().map(compile).collect()).transpose().map(Self)
    }
}

impl From<Patterns> for Option<Vec<String>> {
    fn from(patterns: Patterns) -> Self {
        patterns.texts()
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.texts() == other.texts()
    }
}

/// What a key, a person or a workflow may see and touch. By default, everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AccessScope {
    pub machines: Patterns,
    pub activities: Patterns,
    pub functions: Patterns,
}

impl AccessScope {
    pub const EVERYTHING: Self = Self {
        machines: Patterns::EVERY_NAME,
        activities: Patterns::EVERY_NAME,
        functions: Patterns::EVERY_NAME,
    };

    pub fn nothing() -> Self {
        let none = Patterns::no_name;
        Self { machines: none(), activities: none(), functions: none() }
    }

    pub fn is_everything(&self) -> bool {
        [&self.machines, &self.activities, &self.functions].iter().all(|it| it.is_every_name())
    }

    pub fn has_every_machine(&self) -> bool {
        self.machines.is_every_name()
    }

    /// A Map state's label after the name makes no difference.
    pub fn has_machine(&self, name: &str) -> bool {
        self.machines.matches(names::without_label(name))
    }

    /// Whether it may take the activity's tasks, as far as they are of its machines.
    pub fn has_activity(&self, name: &str) -> bool {
        self.activities.matches(name)
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.matches(name)
    }

    /// Functions belong to no machine, so a caller limited to some sees only those named for it.
    pub fn sees_function(&self, name: &str) -> bool {
        (self.has_every_machine() || !self.functions.is_every_name()) && self.has_function(name)
    }

    /// Whether the machine or activity that an ARN belongs to is its own, to list and to change. An
    /// activity goes by the patterns for machines unless it has its own, so that a team that is
    /// limited to its machines cannot delete another's activities.
    pub fn owns(&self, arn: &str) -> bool {
        match Named::by(arn) {
            Some(Named::Activity(name)) if !self.activities.is_every_name() => {
                self.has_activity(name)
            }
            Some(Named::Activity(name) | Named::Machine(name)) => self.has_machine(name),
            None => true,
        }
    }

    /// Refuses the ARN of anything outside it. This goes by names, and so tells nothing of what exists.
    pub fn check(&self, arn: &str) -> Result<()> {
        if self.is_everything() {
            return Ok(());
        }
        match Named::by(arn) {
            Some(Named::Machine(name)) => self.check_machine(name),
            Some(Named::Activity(name)) if !self.has_activity(name) => {
                Err(outside("activity", name))
            }
            _ => Ok(()),
        }
    }

    /// Refuses to change what it does not [own](Self::owns).
    pub(crate) fn check_owned(&self, arn: &str) -> Result<()> {
        match Named::by(arn) {
            Some(Named::Activity(name)) if !self.owns(arn) => Err(outside("activity", name)),
            _ => self.check(arn),
        }
    }

    pub(crate) fn check_machine(&self, name: &str) -> Result<()> {
        if self.has_machine(name) { Ok(()) } else { Err(outside("machine", name)) }
    }

    /// The names of its machines, unless it has them all.
    pub(crate) fn machines(&self, db: &mut Session) -> Result<Option<Vec<String>>> {
        if self.has_every_machine() {
            return Ok(None);
        }
        let arns = Documents::new(db, Timestamp::default()).keys(kind::MACHINE, "")?;
        let names = arns.iter().map(|arn| names::machine_name(arn));
        Ok(Some(names.filter(|name| self.has_machine(name)).map(str::to_owned).collect()))
    }

    /// All that either has.
    pub fn union(&self, other: &Self) -> Self {
        Self {
            machines: self.machines.union(&other.machines),
            activities: self.activities.union(&other.activities),
            functions: self.functions.union(&other.functions),
        }
    }
}

/// What an ARN belongs to. Versions, aliases, executions and Map Runs belong to their machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Named<'a> {
    Machine(&'a str),
    Activity(&'a str),
}

impl<'a> Named<'a> {
    pub(super) fn by(arn: &'a str) -> Option<Self> {
        let mut parts = arn.strip_prefix("arn:")?.splitn(6, ':').skip(4);
        let (kind, resource) = (parts.next()?, parts.next()?);
        let name = resource.split([':', '/', '#']).next()?;
        Some(if kind == "activity" { Self::Activity(name) } else { Self::Machine(name) })
    }
}

fn outside(kind: &str, name: &str) -> Error {
    let message = format!("the {kind} {name} is outside the caller's scope");
    Error::refused(Code::AccessDeniedException, message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::registry::MachineArn;

    const ARN: &str = "arn:aws:states:us-east-1:123456789012";

    fn scope(value: serde_json::Value) -> AccessScope {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn everything_of_a_machine_goes_by_its_name() {
        let orders = scope(json!({"machines": ["orders-*", "quote"]}));
        for (tail, is_within) in [
            ("stateMachine:orders-eu", true),
            ("stateMachine:quote:live", true),
            ("stateMachine:quote#HappyPath", true),
            ("execution:quote/Items:7", true),
            ("mapRun:quote/Items:7", true),
            ("stateMachine:quotes", false),
            ("stateMachine:Orders-eu", false),
            ("execution:billing:orders-1", false),
            ("express:billing/orders-x:orders-1:7", false),
        ] {
            assert_eq!(orders.check(&format!("{ARN}:{tail}")).is_ok(), is_within, "{tail}");
        }
    }

    #[test]
    fn an_activity_may_be_served_without_being_owned() {
        let resize = format!("{ARN}:activity:resize");
        let by_machine = scope(json!({"machines": ["orders-*"]}));
        assert!(by_machine.check(&resize).is_ok() && by_machine.check_owned(&resize).is_err());
        assert!(by_machine.owns(&format!("{ARN}:activity:orders-pack")));
        assert!(scope(json!({"machines": [], "activities": ["resize"]})).owns(&resize));
        assert!(scope(json!({"activities": ["pack"]})).check(&resize).is_err());
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for text in ["", "orders-*, quote", "arn:aws:states:*", "orders-["] {
            assert!(Patterns::try_from(Some(vec![text.to_owned()])).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_scope_and_a_start_read_the_same_name(tail in "[ab][ab1:/#]{0,8}") {
            let arn = format!("{ARN}:stateMachine:{tail}");
            let started = MachineArn::parse(arn.split('#').next().unwrap()).unwrap().name;
            prop_assert_eq!(Named::by(&arn), Some(Named::Machine(started)));
        }
    }
}
