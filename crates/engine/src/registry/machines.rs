//! Creating and changing state machines.

use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};

use super::arn::valid_role;
use super::revisions::{self, Encryption, Logging, Revision, revision};
use super::versions::{self, Publish, Version};
use super::{MachineArn, Qualifier, Tags, aliases, deletion, kind, paging, tags, valid_name};
use super::{labelled, no_machine};
use crate::error::invalid;
use crate::{Code, Documents, Engine, Error, Page, PageRequest, Result};

/// A state machine, less what its revision holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    pub arn: String,
    pub name: String,
    pub express: bool,
    pub created: Timestamp,
    /// The key of its current revision.
    pub revision: String,
    /// It takes no new executions, and is gone once none is running.
    pub deleting: bool,
    pub tags: Tags,
    /// The highest version ever published: numbers are not reused.
    pub(super) last_version: u32,
    /// How it was created, which a repeated request must match.
    published_at_creation: Option<Publish>,
}

/// A machine as it is now, or as one of its versions has it.
#[derive(Clone, Debug)]
pub struct MachineDetail {
    pub machine: Machine,
    pub revision: Revision,
    pub version: Option<Version>,
}

/// A request for a new machine.
#[derive(Clone, Debug, Default)]
pub struct NewMachine {
    pub name: String,
    pub express: bool,
    pub tags: Tags,
    /// Must hold a definition. The role defaults to a placeholder.
    pub settings: Change,
}

/// Settings of a machine. `None` leaves one as it is.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub definition: Option<String>,
    pub role_arn: Option<String>,
    pub logging: Option<Logging>,
    pub tracing: Option<bool>,
    pub encryption: Option<Encryption>,
    /// Also publish the result as a version.
    pub publish: Option<Publish>,
}

/// The outcome of creating or updating a machine.
#[derive(Clone, Debug)]
pub struct Saved {
    pub arn: String,
    pub at: Timestamp,
    pub revision_id: Option<String>,
    pub version_arn: Option<String>,
    /// Whether there is a new revision.
    pub changed: bool,
}

impl Engine {
    /// Creates a machine. Repeating the request repeats the answer.
    pub async fn create_machine(&self, new: NewMachine) -> Result<Saved> {
        new.check()?;
        let (arn, role) = (self.arn("stateMachine", &new.name), self.placeholder_role());
        self.edit(move |documents| match find(documents, &arn)? {
            Some(machine) => create_again(documents, machine.active()?, new),
            None => create(documents, arn, role, new),
        })
        .await
    }

    /// Changes a machine. Executions that have started keep the revision that they began with.
    pub async fn update_machine(&self, arn: &str, change: Change) -> Result<Saved> {
        self.update_machine_from(arn, None, change).await
    }

    /// The same, provided that the machine's revision still has the key `expected`.
    pub async fn update_machine_from(
        &self,
        arn: &str,
        expected: Option<String>,
        change: Change,
    ) -> Result<Saved> {
        if let Some(Qualifier::Label(_)) = MachineArn::parse(arn)?.qualifier {
            return Err(labelled());
        }
        let arn = arn.to_owned();
        let seen = self.view(move |documents| require(documents, &arn)).await?;
        // Compiling can be slow, so it stays out of the transaction.
        change.check(seen.express)?;
        self.edit(move |documents| {
            let machine = require(documents, &seen.arn)?;
            if expected.is_some_and(|key| key != machine.revision) {
                let message = format!("{} has just been changed by someone else", machine.name);
                return Err(Error::refused(Code::ConflictException, message));
            }
            update(documents, machine.of_type(seen.express)?, change)
        })
        .await
    }

    /// Creates a machine, or updates the one of that name.
    pub async fn put_machine(&self, new: NewMachine) -> Result<Saved> {
        new.check()?;
        let (arn, role) = (self.arn("stateMachine", &new.name), self.placeholder_role());
        self.edit(move |documents| put(documents, arn, role, new)).await
    }

    /// [`Engine::put_machine`] with nothing but a definition. Returns the machine's ARN.
    pub async fn deploy(&self, name: &str, definition: &str, express: bool) -> Result<String> {
        let settings = Change { definition: Some(definition.to_owned()), ..Change::default() };
        let new = NewMachine { name: name.to_owned(), express, settings, tags: Tags::new() };
        Ok(self.put_machine(new).await?.arn)
    }

    /// The machine that an ARN names, whatever its qualifier, at the version that it may name.
    pub async fn machine(&self, arn: &str) -> Result<MachineDetail> {
        let arn = arn.to_owned();
        self.view(move |documents| {
            let target = MachineArn::parse(&arn)?;
            let missing = || no_machine(&arn);
            let machine = find(documents, target.machine)?.ok_or_else(missing)?;
            let version = match target.qualifier {
                Some(Qualifier::Version(_)) => {
                    Some(versions::find(documents, &arn)?.ok_or_else(missing)?)
                }
                Some(Qualifier::Alias(_)) => {
                    aliases::find(documents, &arn)?.ok_or_else(missing)?;
                    None
                }
                _ => None,
            };
            let key = version.as_ref().map_or(&machine.revision, |version| &version.revision);
            Ok(MachineDetail { revision: revision(documents, key)?, machine, version })
        })
        .await
    }

    /// Machines, by name.
    pub async fn machines(&self, request: PageRequest) -> Result<Page<Machine>> {
        self.view(move |documents| {
            let Page { items, next } = paging::page(documents, kind::MACHINE, "", &request)?;
            let kept = items.into_iter().map(|machine| unless_gone(documents, machine));
            Ok(Page { items: kept.filter_map(Result::transpose).collect::<Result<_>>()?, next })
        })
        .await
    }

    /// The role of a machine that was given none.
    pub fn placeholder_role(&self) -> String {
        format!("arn:aws:iam::{}:role/dandori", self.options().account)
    }
}

impl Machine {
    pub(super) fn active(self) -> Result<Self> {
        if self.deleting {
            let message = format!("State Machine is being deleted: '{}'", self.arn);
            return Err(Error::refused(Code::StateMachineDeleting, message));
        }
        Ok(self)
    }

    fn of_type(self, express: bool) -> Result<Self> {
        if self.express != express {
            let kind = if self.express { "Express" } else { "Standard" };
            let message = format!("{} is {kind}, and a machine's type cannot change", self.name);
            return Err(Error::refused(Code::ConflictException, message));
        }
        self.active()
    }
}

impl NewMachine {
    fn check(&self) -> Result<()> {
        valid_name(&self.name)?;
        if self.settings.definition.is_none() {
            return Err(invalid("A state machine needs a definition"));
        }
        tags::check(&self.tags)?;
        self.settings.check(self.express)
    }
}

impl Change {
    fn check(&self, express: bool) -> Result<()> {
        self.role_arn.as_deref().map_or(Ok(()), valid_role)?;
        self.logging.as_ref().map_or(Ok(()), Logging::check)?;
        self.definition.as_deref().map_or(Ok(()), |text| revisions::check_definition(text, express))
    }

    fn apply(self, to: Revision) -> Revision {
        Revision {
            definition: self.definition.unwrap_or(to.definition),
            role_arn: self.role_arn.unwrap_or(to.role_arn),
            logging: self.logging.unwrap_or(to.logging),
            tracing: self.tracing.unwrap_or(to.tracing),
            encryption: self.encryption.unwrap_or(to.encryption),
            ..to
        }
    }
}

pub(super) fn find(documents: &mut Documents<'_>, arn: &str) -> Result<Option<Machine>> {
    let machine = documents.get(kind::MACHINE, arn)?;
    machine.map_or(Ok(None), |machine| unless_gone(documents, machine))
}

pub(super) fn require(documents: &mut Documents<'_>, arn: &str) -> Result<Machine> {
    find(documents, arn)?.ok_or_else(|| no_machine(arn))
}

fn unless_gone(documents: &mut Documents<'_>, machine: Machine) -> Result<Option<Machine>> {
    Ok((!deletion::is_gone(documents, &machine)?).then_some(machine))
}

/// A revision with the default settings and no definition yet.
fn blank(role_arn: String, express: bool, created: Timestamp) -> Revision {
    let (definition, logging, encryption, scope) = Default::default();
    Revision {
        definition,
        role_arn,
        express,
        logging,
        tracing: false,
        encryption,
        id: None,
        created,
        scope,
    }
}

/// Creates a machine, or updates the one of that name.
pub(crate) fn put(
    documents: &mut Documents<'_>,
    arn: String,
    role: String,
    new: NewMachine,
) -> Result<Saved> {
    match find(documents, &arn)? {
        Some(machine) => update(documents, machine.of_type(new.express)?, new.settings),
        None => create(documents, arn, role, new),
    }
}

fn create(
    documents: &mut Documents<'_>,
    arn: String,
    role: String,
    new: NewMachine,
) -> Result<Saved> {
    if documents.get::<Machine>(kind::MACHINE, &arn)?.is_some() {
        deletion::purge(documents, &arn)?;
    }
    let (created, publish) = (documents.now(), new.settings.publish.clone());
    let mut first = new.settings.apply(blank(role, new.express, created));
    first.scope = documents.scope.clone();
    let machine = Machine {
        arn,
        name: new.name,
        express: new.express,
        created,
        revision: revisions::add(documents, &first)?,
        deleting: false,
        tags: new.tags,
        last_version: 0,
        published_at_creation: publish.clone(),
    };
    save(documents, machine, first, publish, true)
}

/// A repeated request may differ in its role and tags, which are then ignored.
fn create_again(documents: &mut Documents<'_>, machine: Machine, new: NewMachine) -> Result<Saved> {
    let current = revision(documents, &machine.revision)?;
    let same_publish = new.settings.publish == machine.published_at_creation;
    let base = blank(current.role_arn.clone(), new.express, current.created);
    let mut wanted = Change { role_arn: None, ..new.settings }.apply(base);
    // Both spellings of "no destination" ask for the same machine.
    wanted.logging.has_empty_list = current.logging.has_empty_list;
    if (Revision { id: current.id.clone(), scope: current.scope.clone(), ..wanted }) != current {
        let message = format!("State Machine Already Exists: '{}'", machine.arn);
        return Err(Error::refused(Code::StateMachineAlreadyExists, message));
    }
    if !same_publish {
        let message = "A state machine of this name exists, created with other publish settings";
        return Err(Error::refused(Code::ConflictException, message));
    }
    let version_arn = machine.published_at_creation.map(|_| format!("{}:1", machine.arn));
    let revision_id = current.id;
    Ok(Saved { arn: machine.arn, at: machine.created, revision_id, version_arn, changed: false })
}

fn update(documents: &mut Documents<'_>, mut machine: Machine, change: Change) -> Result<Saved> {
    let current = revision(documents, &machine.revision)?;
    let (publish, is_deployed) = (change.publish.clone(), change.definition.is_some());
    let mut next = change.apply(current.clone());
    if is_deployed {
        next.scope = documents.scope.clone();
    }
    let changed = next != current;
    if changed {
        next.id = Some(uuid::Uuid::new_v4().to_string());
        next.created = documents.now();
        machine.revision = revisions::add(documents, &next)?;
    }
    save(documents, machine, next, publish, changed)
}

fn save(
    documents: &mut Documents<'_>,
    mut machine: Machine,
    current: Revision,
    publish: Option<Publish>,
    changed: bool,
) -> Result<Saved> {
    let version = publish.map(|publish| versions::publish(documents, &mut machine, publish));
    let version_arn = version.transpose()?.map(|version| version.arn);
    documents.put(kind::MACHINE, &machine.arn, &machine)?;
    Ok(Saved {
        arn: machine.arn,
        at: current.created,
        revision_id: current.id,
        version_arn,
        changed,
    })
}
