//! Creating or updating a machine by name, and the machines that may not be updated so.

use std::collections::BTreeMap;

use dandori_engine::registry::{Change, NewMachine, Publish, Tags};
use dandori_engine::{Code, Error, Result};
use parking_lot::RwLock;

use crate::App;
use crate::rest::views::{Deploy, Deployed};

/// The machines that the server deploys from its own files, with the file of each. Any other
/// change to one would be undone at the next start or reload.
#[derive(Default)]
pub struct Owned(RwLock<BTreeMap<String, String>>);

impl Owned {
    pub fn replace(&self, files_by_name: BTreeMap<String, String>) {
        *self.0.write() = files_by_name;
    }

    /// Refuses a change to the definition of the machine with this name or ARN.
    pub(crate) fn check(&self, machine: &str) -> Result<()> {
        let name = machine.rsplit(":stateMachine:").next().unwrap_or(machine);
        let Some(file) = self.0.read().get(name).cloned() else { return Ok(()) };
        let message = format!(
            "The server deploys {name} from {file}, and would undo this at its next start. Edit \
             that file and send the server SIGHUP, or take it out of the server's configuration."
        );
        Err(Error::refused(Code::ConflictException, message))
    }
}

impl App {
    /// Creates a machine, or updates the one of that name, whoever owns it.
    pub async fn deploy(&self, request: Deploy) -> Result<Deployed> {
        let Deploy { name, definition, express, role_arn, publish } = request;
        let existing = self.engine.machine(&self.engine.arn("stateMachine", &name)).await.ok();
        let express = express.unwrap_or(existing.as_ref().is_some_and(|it| it.machine.express));
        let settings = Change {
            definition: Some(definition.get().to_owned()),
            role_arn,
            publish: publish.then(Publish::default),
            ..Change::default()
        };
        let new = NewMachine { name: name.clone(), express, tags: Tags::new(), settings };
        let saved = self.engine.put_machine(new).await?;
        Ok(Deployed {
            name,
            arn: saved.arn,
            created: existing.is_none(),
            changed: saved.changed,
            version_arn: saved.version_arn,
        })
    }
}
