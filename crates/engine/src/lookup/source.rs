//! What it takes to read a Map Run's items and to gather its results.

use std::sync::Arc;

use dandori_asl::Payload;
use dandori_interpreter::{Identity, MapPlan};
use dandori_store::{MapRunId, Session};

use crate::context::Context;
use crate::message::{ChildTemplate, RunPlace};
use crate::stored::{ChildOf, Cursor, Entry, Origin, Payloads};
use crate::{Error, Result, names};

#[derive(Clone)]
pub(crate) struct Source {
    pub run: MapRunId,
    pub plan: Arc<MapPlan>,
    pub parent: Identity,
    pub template: Arc<ChildTemplate>,
    pub cursor: Cursor,
    pub seed: u64,
}

impl Source {
    pub(crate) fn read(db: &mut Session, context: &Context, place: RunPlace) -> Result<Self> {
        let RunPlace { run, execution, cursor, seed } = place;
        let missing = || Error::damaged("a Map Run or its execution is missing");
        let (row, plan) =
            db.execution(execution)?.zip(db.map_run_plan(run)?).ok_or_else(missing)?;
        let mut payloads = Payloads::default();
        let plan: MapPlan = payloads.read(db, execution, &plan)?;
        let origin: Origin = payloads.read(db, execution, &row.origin)?;
        let program = context.programs.of(db, &origin)?;

        let machine_arn = names::labelled(&origin.machine_arn, &plan.label);
        let child = Origin {
            test_case: origin.test_case.clone(),
            child_of: Some(ChildOf {
                first_item: None,
                run_arn: plan.arn.clone(),
                state: plan.state.clone(),
                items: 0,
            }),
            edition: origin.edition,
            ..Origin::new(machine_arn, origin.revision.clone(), Payload::empty())
        };
        let parent = Entry::new(row, origin).identity(program.role_arn.clone());
        let template = Arc::new(ChildTemplate { origin: child, express: plan.express, program });
        Ok(Self { run, plan: Arc::new(plan), parent, template, cursor, seed })
    }
}
