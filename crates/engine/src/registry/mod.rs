//! State machines, their versions and aliases, activities and tags, with AWS's rules.
//!
//! Each is one document, keyed by its ARN. What an execution runs is a [`Revision`], which never
//! changes and is never deleted, so updating a machine cannot disturb one that has started.

mod activities;
mod aliases;
mod arn;
pub(crate) mod deletion;
pub(crate) mod machines;
mod paging;
mod revisions;
mod tags;
mod versions;

pub use self::activities::Activity;
pub(crate) use self::activities::activity_exists;
pub use self::aliases::{Alias, Weight};
pub use self::arn::{Arn, MachineArn, Qualifier, valid_name};
pub(crate) use self::deletion::{deleted, machines_being_deleted};
pub use self::machines::{Change, Machine, MachineDetail, NewMachine, Saved};
pub use self::revisions::{Encryption, Logging, Revision, diagnose, revision};
pub use self::tags::Tags;
pub use self::versions::{Publish, Version};
use crate::error::invalid;
use crate::{Code, Documents, Engine, Error, PageRequest, Result};

/// The kinds of document, each with the version of its format.
pub(crate) mod kind {
    pub const ACTIVITY: &str = "activity/1";
    pub const ALIAS: &str = "alias/1";
    pub const DELETION: &str = "deletion/1";
    pub const MACHINE: &str = "machine/1";
    pub const REVISION: &str = "revision/1";
    pub const VERSION: &str = "version/1";
}

/// One of the revisions that a start may go to, with its share of a hundred.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub weight: u32,
    pub machine_arn: String,
    pub version_arn: Option<String>,
    pub alias_arn: Option<String>,
    pub revision: String,
}

/// Where a start of this machine, version or alias may go.
pub(crate) fn routes(documents: &mut Documents<'_>, arn: &str) -> Result<Vec<Route>> {
    let target = MachineArn::parse(arn)?;
    let missing = || no_machine(arn);
    let machine = machines::find(documents, target.machine)?.ok_or_else(missing)?.active()?;
    let (weights, alias_arn) = match target.qualifier {
        None => {
            let Machine { arn: machine_arn, revision, .. } = machine;
            let (version_arn, alias_arn) = (None, None);
            return Ok(vec![Route { weight: 100, machine_arn, version_arn, alias_arn, revision }]);
        }
        Some(Qualifier::Label(_)) => return Err(labelled()),
        Some(Qualifier::Version(_)) => {
            (vec![Weight { version_arn: arn.to_owned(), weight: 100 }], None)
        }
        Some(Qualifier::Alias(_)) => {
            let alias: Alias = documents.get(kind::ALIAS, arn)?.ok_or_else(missing)?;
            (alias.routing, Some(alias.arn))
        }
    };
    let route = |Weight { version_arn, weight }| {
        let revision = versions::find(documents, &version_arn)?.ok_or_else(missing)?.revision;
        let (machine_arn, alias_arn) = (machine.arn.clone(), alias_arn.clone());
        Ok(Route { weight, machine_arn, version_arn: Some(version_arn), alias_arn, revision })
    };
    weights.into_iter().map(route).collect()
}

impl Engine {
    /// Fails if the store's machines or activities are of another region or account. Executions are
    /// kept under their machine's name alone, so two machines must never share one.
    pub async fn check_region_and_account(&self) -> Result<()> {
        let first = || PageRequest { size: Some(1), cursor: None };
        let machines = self.machines(first()).await?.items.into_iter();
        let activities = self.activities(first()).await?.items.into_iter();
        let machines = machines.map(|it| (self.arn("stateMachine", &it.name), it.arn));
        let activities = activities.map(|it| (self.arn("activity", &it.name), it.arn));
        match machines.chain(activities).find(|(ours, stored)| ours != stored) {
            Some((ours, stored)) => {
                Err(invalid(format!("it holds {stored}, which would now be {ours}")))
            }
            None => Ok(()),
        }
    }
}

fn no_machine(arn: &str) -> Error {
    Error::refused(Code::StateMachineDoesNotExist, format!("State Machine Does Not Exist: '{arn}'"))
}

fn labelled() -> Error {
    invalid("This operation does not support the ARN of a Distributed Map state")
}
