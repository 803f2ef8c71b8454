//! Two machines whose Map Runs' children all fail, until their definitions are mended. One fails with
//! them and is redriven under the new definition. The other tolerates them, and runs them again.

use dandori_store::{ExecutionId, Group, Status, Store};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use super::machines::{self, Generator};
use super::meddling::put_machine;
use super::outcomes::output;
use super::world::Simulation;
use crate::message::{Order, Request};
use crate::recovery::revise;

const ITEMS: usize = 2;

pub struct Mending {
    /// The definitions to come, until they are deployed.
    mended: Vec<(&'static str, Value)>,
}

impl Mending {
    pub fn deploy(store: &Store, rng: &mut Xoshiro256PlusPlus) -> Self {
        let mut mended = Vec::new();
        for (name, tolerated) in [("strict", 0), ("tolerant", 100)] {
            let express = rng.random();
            let work = Generator { rng, child: None, express, names: 0 }.flow(0);
            let machine = |last: Value| {
                let work = json!({"Type": "Parallel", "Branches": [work], "Next": "Last"});
                let map = json!({
                    "Type": "Map", "ItemsPath": "$", "MaxConcurrency": 2, "End": true,
                    "ToleratedFailurePercentage": tolerated,
                    "ResultSelector": {"children.$": "States.ArrayLength($)"},
                    "ItemProcessor": {
                        "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": if express { "EXPRESS" } else { "STANDARD" }},
                        "StartAt": "Work", "States": {"Work": work, "Last": last},
                    },
                });
                let items =
                    json!({"Type": "Pass", "Result": vec![json!({"n": 0}); ITEMS], "Next": "Each"});
                json!({"StartAt": "Items", "States": {"Items": items, "Each": map}})
            };
            put_machine(store, name, &machine(json!({"Type": "Fail"})));
            mended.push((name, machine(json!({"Type": "Succeed"}))));
        }
        Self { mended }
    }
}

impl Simulation {
    /// Asks twice for a redrive under the current definition, as a filter that is repeated would.
    pub fn revise(&mut self, execution: ExecutionId) {
        let (context, token) = (self.processes[0].context.clone(), self.now().to_string());
        let orders =
            revise::orders(&mut self.store.read().unwrap(), &context, &[execution], Some(&token));
        match orders.unwrap().remove(0) {
            Ok(order) => {
                (0..2).for_each(|_| self.ask(Request::Execution(execution, order.clone())))
            }
            Err(refusal) => {
                assert!(!refusal.to_string().contains("current definition"), "{refusal}")
            }
        }
    }

    /// Returns whether every child of both machines has succeeded.
    pub fn mend(&mut self) -> bool {
        let find = |name| self.find(&machines::arn("execution", name)).unwrap();
        let (strict, tolerant) = (find("strict:e8"), find("tolerant:e9"));
        if strict.is_running() || tolerant.is_running() {
            return false;
        }
        for (name, definition) in std::mem::take(&mut self.meddling.mending.mended) {
            put_machine(&self.store, name, &definition);
        }
        self.refresh_programs();
        if strict.row.status != Status::Succeeded {
            self.revise(strict.id());
        }
        let mut db = self.store.read().unwrap();
        let run = db.map_runs_of(tolerant.id()).unwrap().remove(0);
        let revision = revise::revision_for_run(&mut db, &self.processes[0].context, &run).unwrap();
        drop(db);
        if revision.is_some() {
            let order = Order::RedriveFailures { run: run.id, revision };
            self.ask(Request::Execution(tolerant.id(), order));
            return false;
        }
        if strict.row.status != Status::Succeeded || run.status == Status::Running {
            return false;
        }
        let outputs = Vec::from_iter(self.entries(Group::Run(run.id)).iter().map(output));
        assert!(outputs[0].is_some() && outputs == vec![outputs[0].clone(); ITEMS], "{outputs:?}");
        assert_eq!((run.status, tolerant.row.redrives), (Status::Succeeded, 0));
        true
    }
}
