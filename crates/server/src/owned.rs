//! The machines that come from the server's own files.

use std::collections::BTreeMap;

use dandori_engine::{Code, Error, Result};
use parking_lot::RwLock;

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
