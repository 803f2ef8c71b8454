//! Creating or updating a machine by name.

use dandori_engine::Result;
use dandori_engine::registry::{Change, NewMachine, Publish, Tags};

use crate::App;
use crate::rest::views::{Deploy, Deployed};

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
