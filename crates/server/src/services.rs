//! Holds definitions against what is known of AWS's services, before the engine stores them.

use dandori_asl::{Definition, Diagnostic, Severity};
use dandori_engine::{Code, Error, Result};
use tokio::task::block_in_place;

use crate::App;

impl App {
    /// Errors and warnings. The API has no field for a suggestion, so each message ends in its own.
    pub(crate) fn service_problems(&self, definition: &Definition) -> Vec<Diagnostic> {
        let mut problems = block_in_place(|| definition.service_problems(&*self.services));
        for problem in &mut problems {
            if let Some(help) = problem.help.take() {
                problem.message = format!("{} ({help})", problem.message);
            }
        }
        problems
    }

    /// Refuses a definition that names what no service has. Its other faults are the engine's to find.
    pub(crate) fn check_services(&self, text: Option<&str>) -> Result<()> {
        let Some(Ok(definition)) = text.map(|text| block_in_place(|| Definition::compile(text)))
        else {
            return Ok(());
        };
        let mut errors = self.service_problems(&definition);
        errors.retain(|problem| problem.severity() == Severity::Error);
        if errors.is_empty() {
            return Ok(());
        }
        Err(Error::refused(Code::InvalidDefinition, Diagnostic::summarize(&errors)))
    }
}
