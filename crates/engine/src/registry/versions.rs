//! Versions: revisions that were given a number.

use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Machine, MachineArn, Qualifier, aliases, kind, machines, paging, revision};
use crate::error::invalid;
use crate::{Code, Documents, Engine, Error, Page, PageRequest, Result};

const MAX_VERSIONS: usize = 1000;

/// A numbered revision of a machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub arn: String,
    /// The key of its revision.
    pub revision: String,
    pub description: Option<String>,
    pub created: Timestamp,
}

/// A request for a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publish {
    pub description: Option<String>,
}

impl Engine {
    /// Publishes a machine's current revision, provided that it has the id `expected`. AWS calls
    /// the first revision `INITIAL` here.
    pub async fn publish(
        &self,
        arn: &str,
        expected: Option<String>,
        request: Publish,
    ) -> Result<Version> {
        MachineArn::parse(arn)?;
        let arn = arn.to_owned();
        self.edit(move |documents| {
            let mut machine = machines::require(documents, &arn)?.active()?;
            let current = revision(documents, &machine.revision)?.id;
            let current = current.as_deref().unwrap_or("INITIAL");
            if let Some(expected) = expected.filter(|expected| expected != current) {
                let message = format!(
                    "Failed to publish the State Machine version for revision {expected}. \
                     The current State Machine revision is {current}."
                );
                return Err(Error::refused(Code::ConflictException, message));
            }
            let version = publish(documents, &mut machine, request)?;
            documents.put(kind::MACHINE, &arn, &machine)?;
            Ok(version)
        })
        .await
    }

    /// A machine's versions, newest first.
    pub async fn versions(&self, arn: &str, request: PageRequest) -> Result<Page<Version>> {
        let prefix = paging::within(MachineArn::parse(arn)?.machine);
        self.view(move |documents| paging::page(documents, kind::VERSION, &prefix, &request)).await
    }

    /// Deletes a version that no alias routes to. One that is already gone is no error.
    pub async fn delete_version(&self, arn: &str) -> Result<()> {
        let target = MachineArn::parse(arn)?;
        let Some(Qualifier::Version(number)) = target.qualifier else {
            return Err(invalid(format!("Not a state machine version ARN: '{arn}'")));
        };
        let (arn, machine_arn) = (arn.to_owned(), target.machine.to_owned());
        self.edit(move |documents| {
            let mut users = aliases::all(documents, &machine_arn)?;
            users.retain(|alias| alias.routing.iter().any(|route| route.version_arn == arn));
            if !users.is_empty() {
                let names: Vec<_> = users.into_iter().map(|alias| alias.name).collect();
                let message = format!(
                    "Version to be deleted must not be referenced by an alias. \
                     Current list of aliases referencing this version: [{}]",
                    names.join(", ")
                );
                return Err(Error::refused(Code::ConflictException, message));
            }
            documents.delete(kind::VERSION, &key(&machine_arn, number))?;
            documents.subject = Some(arn);
            Ok(())
        })
        .await
    }
}

/// The version of the machine's current revision, made if need be. The caller stores `machine`.
pub(super) fn publish(
    documents: &mut Documents<'_>,
    machine: &mut Machine,
    request: Publish,
) -> Result<Version> {
    let existing = all(documents, &machine.arn)?;
    if let Some((_, newest)) = existing.first().filter(|(_, it)| it.revision == machine.revision) {
        return Ok(newest.clone());
    }
    if existing.len() >= MAX_VERSIONS {
        let message = format!("A state machine can have at most {MAX_VERSIONS} versions");
        return Err(Error::refused(Code::ServiceQuotaExceededException, message));
    }
    machine.last_version += 1;
    let version = Version {
        arn: format!("{}:{}", machine.arn, machine.last_version),
        revision: machine.revision.clone(),
        description: request.description,
        created: documents.now(),
    };
    documents.put(kind::VERSION, &key(&machine.arn, machine.last_version), &version)?;
    Ok(version)
}

pub(super) fn find(documents: &mut Documents<'_>, arn: &str) -> Result<Option<Version>> {
    let target = MachineArn::parse(arn)?;
    let Some(Qualifier::Version(number)) = target.qualifier else { return Ok(None) };
    documents.get(kind::VERSION, &key(target.machine, number))
}

/// A machine's versions with their keys, newest first.
pub(super) fn all(
    documents: &mut Documents<'_>,
    machine_arn: &str,
) -> Result<Vec<(String, Version)>> {
    documents.list(kind::VERSION, &paging::within(machine_arn), None, MAX_VERSIONS)
}

/// Counts down, so that the order of keys is newest first.
fn key(machine_arn: &str, number: u32) -> String {
    format!("{machine_arn}:{:010}", u32::MAX - number)
}
