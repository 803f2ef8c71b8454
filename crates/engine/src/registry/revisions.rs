//! Revisions: a machine's definition and settings at one moment.

use dandori_asl::{Definition, Diagnostic};
use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};

use super::kind;
use crate::access::AccessScope;
use crate::{Code, Documents, Engine, Error, Result};

/// All that an execution takes from its machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// Exactly as it was given: Terraform compares the text.
    pub definition: String,
    pub role_arn: String,
    pub express: bool,
    pub logging: Logging,
    pub tracing: bool,
    pub encryption: Encryption,
    /// AWS's `revisionId`, which a machine that was never updated lacks.
    pub id: Option<String>,
    pub created: Timestamp,
    /// That of whoever deployed the definition. Its own calls to this server are held to it.
    #[serde(default, skip_serializing_if = "AccessScope::is_everything")]
    pub scope: AccessScope,
}

/// CloudWatch Logs settings, which are kept and echoed for tools that compare them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Logging {
    /// `None` is `OFF`.
    pub level: Option<String>,
    pub include_data: bool,
    pub log_groups: Vec<String>,
    /// `destinations` was given as `[]`, which AWS tells from its absence.
    #[serde(default)]
    pub has_empty_list: bool,
}

/// KMS settings, which are likewise kept and echoed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Encryption {
    /// `None` is a key that AWS owns.
    pub kms_key: Option<String>,
    pub reuse_seconds: Option<i64>,
}

impl Logging {
    pub(super) fn check(&self) -> Result<()> {
        let problem = match (&self.log_groups[..], &self.level) {
            ([], None) => return Ok(()),
            ([group], _) if group.ends_with(":*") => return Ok(()),
            ([_], _) => "Log Group ARN must be provided with '*' qualifier.",
            _ => "Must specify exactly one Log Destination.",
        };
        let message = format!("Invalid Logging Configuration: {problem}");
        Err(Error::refused(Code::InvalidLoggingConfiguration, message))
    }
}

/// The revision that a machine, a version or an execution names.
pub fn revision(documents: &mut Documents<'_>, key: &str) -> Result<Revision> {
    let missing = || Error::damaged(format!("the store lacks revision {key}"));
    documents.get(kind::REVISION, key)?.ok_or_else(missing)
}

impl Engine {
    /// The revision with this key.
    pub async fn revision(&self, key: &str) -> Result<Revision> {
        let key = key.to_owned();
        self.view(move |documents| revision(documents, &key)).await
    }
}

/// Compiles a definition for a machine of this type, or gives every reason against it.
pub fn diagnose(definition: &str, express: bool) -> Result<Definition, Vec<Diagnostic>> {
    let definition = Definition::compile(definition)?;
    let problems = if express { definition.express_problems() } else { Vec::new() };
    if problems.is_empty() { Ok(definition) } else { Err(problems) }
}

pub(super) fn check_definition(definition: &str, express: bool) -> Result<()> {
    let refuse = |problems: Vec<Diagnostic>| {
        Error::refused(Code::InvalidDefinition, Diagnostic::summarize(&problems))
    };
    diagnose(definition, express).map(drop).map_err(refuse)
}

/// Stores a new revision and returns its key.
pub(super) fn add(documents: &mut Documents<'_>, revision: &Revision) -> Result<String> {
    let key = revision.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    documents.put(kind::REVISION, &key, revision)?;
    Ok(key)
}
