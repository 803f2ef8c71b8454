//! Aliases: names that share starts between one or two versions.

use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};

use super::{MachineArn, Qualifier, kind, machines, paging, versions};
use crate::error::{invalid, no_resource};
use crate::{Code, Documents, Engine, Error, Page, PageRequest, Result};

const MAX_ALIASES: usize = 100;

/// A name for some of a machine's versions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alias {
    pub arn: String,
    pub name: String,
    pub description: Option<String>,
    pub routing: Vec<Weight>,
    pub created: Timestamp,
    pub updated: Timestamp,
}

/// The percentage of an alias's starts that go to one version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    pub version_arn: String,
    pub weight: u32,
}

impl Engine {
    /// Creates an alias of the machine whose versions it routes to. Repeating the request repeats
    /// the answer.
    pub async fn create_alias(
        &self,
        name: String,
        description: Option<String>,
        routing: Vec<Weight>,
    ) -> Result<Alias> {
        self.edit(move |documents| {
            let machine_arn = check_routing(documents, &routing)?;
            let arn = format!("{machine_arn}:{name}");
            if let Some(alias) = find(documents, &arn)? {
                if alias.description == description && alias.routing == routing {
                    return Ok(alias);
                }
                let message = "Failed to create alias because an alias with the same name and a \
                               different routing configuration already exists.";
                return Err(Error::refused(Code::ConflictException, message));
            }
            if all(documents, &machine_arn)?.len() >= MAX_ALIASES {
                let message = format!("A state machine can have at most {MAX_ALIASES} aliases");
                return Err(Error::refused(Code::ServiceQuotaExceededException, message));
            }
            let now = documents.now();
            let alias = Alias { arn, name, description, routing, created: now, updated: now };
            documents.put(kind::ALIAS, &alias.arn, &alias)?;
            Ok(alias)
        })
        .await
    }

    /// Changes an alias. `None` leaves a setting as it is.
    pub async fn update_alias(
        &self,
        arn: &str,
        description: Option<String>,
        routing: Option<Vec<Weight>>,
    ) -> Result<Alias> {
        let (machine_arn, arn) = (machine_of(arn)?.to_owned(), arn.to_owned());
        self.edit(move |documents| {
            let message = "Request references a resource that does not exist.";
            let missing = || Error::refused(Code::ResourceNotFound, message);
            let mut alias = find(documents, &arn)?.ok_or_else(missing)?;
            if let Some(routing) = routing {
                if check_routing(documents, &routing)? != machine_arn {
                    return Err(mixed_machines(&routing));
                }
                alias.routing = routing;
            }
            alias.description = description.or(alias.description);
            alias.updated = documents.now();
            documents.put(kind::ALIAS, &arn, &alias)?;
            Ok(alias)
        })
        .await
    }

    /// The alias with this ARN.
    pub async fn alias(&self, arn: &str) -> Result<Alias> {
        machine_of(arn)?;
        let arn = arn.to_owned();
        self.view(move |documents| find(documents, &arn)?.ok_or_else(|| no_resource(&arn))).await
    }

    /// The aliases of a machine, or those that route to a version, by name.
    pub async fn aliases(&self, arn: &str, request: PageRequest) -> Result<Page<Alias>> {
        let arn = arn.to_owned();
        self.view(move |documents| {
            let target = MachineArn::parse(&arn)?;
            let prefix = paging::within(&machines::require(documents, target.machine)?.arn);
            let mut page = paging::page::<Alias>(documents, kind::ALIAS, &prefix, &request)?;
            if target.qualifier.is_some() {
                versions::find(documents, &arn)?.ok_or_else(|| no_resource(&arn))?;
                page.items.retain(|alias| alias.routing.iter().any(|to| to.version_arn == arn));
            }
            Ok(page)
        })
        .await
    }

    /// Deletes an alias. One that is already gone is no error.
    pub async fn delete_alias(&self, arn: &str) -> Result<()> {
        machine_of(arn)?;
        let arn = arn.to_owned();
        self.edit(move |documents| documents.delete(kind::ALIAS, &arn)).await
    }
}

pub(super) fn find(documents: &mut Documents<'_>, arn: &str) -> Result<Option<Alias>> {
    documents.get(kind::ALIAS, arn)
}

pub(super) fn all(documents: &mut Documents<'_>, machine_arn: &str) -> Result<Vec<Alias>> {
    let aliases = documents.list(kind::ALIAS, &paging::within(machine_arn), None, MAX_ALIASES)?;
    Ok(aliases.into_iter().map(|(_, alias)| alias).collect())
}

fn machine_of(alias_arn: &str) -> Result<&str> {
    match MachineArn::parse(alias_arn)? {
        MachineArn { machine, qualifier: Some(Qualifier::Alias(_)), .. } => Ok(machine),
        _ => Err(invalid(format!("Not a state machine alias ARN: '{alias_arn}'"))),
    }
}

/// Returns the ARN of the one machine that all the versions belong to.
fn check_routing(documents: &mut Documents<'_>, routing: &[Weight]) -> Result<String> {
    let mut owners = Vec::new();
    for (index, route) in routing.iter().enumerate() {
        let target = MachineArn::parse(&route.version_arn)?;
        if !matches!(target.qualifier, Some(Qualifier::Version(_))) {
            return Err(must_contain("state machine version ARNs", routing));
        }
        if routing[..index].iter().any(|earlier| earlier.version_arn == route.version_arn) {
            return Err(must_contain("distinct state machine version ARNs", routing));
        }
        owners.push(target.machine);
    }
    let weights: Vec<u32> = routing.iter().map(|route| route.weight).collect();
    if weights.iter().sum::<u32>() != 100 {
        let rule = "Sum of routing configuration weights must equal 100";
        return Err(invalid(format!("{rule}. Received: {weights:?}")));
    }
    owners.dedup();
    let [owner] = owners[..] else { return Err(mixed_machines(routing)) };
    for Weight { version_arn, .. } in routing {
        versions::find(documents, version_arn)?.ok_or_else(|| no_resource(version_arn))?;
    }
    Ok(machines::require(documents, owner)?.active()?.arn)
}

fn mixed_machines(routing: &[Weight]) -> Error {
    must_contain("version ARNs of the same state machine", routing)
}

fn must_contain(what: &str, routing: &[Weight]) -> Error {
    let arns: Vec<&str> = routing.iter().map(|route| route.version_arn.as_str()).collect();
    invalid(format!("Routing configuration must contain {what}. Received: [{}]", arns.join(", ")))
}
