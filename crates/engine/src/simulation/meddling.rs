//! What people and disks do to executions while they run: stops, redrives, updates, a deletion and
//! damage.

use std::collections::BTreeSet;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Signal, Timestamp};
use dandori_store::{ExecutionId, Group, Kind, Partitions, Status, Store, Value};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::actors::{Actor, Then};
use super::machines::{self, ACTIVITY, Generator};
use super::mending::Mending;
use super::world::Simulation;
use crate::message::{Launch, Order, Request};
use crate::registry::deletion::{self, Remaining};
use crate::registry::{self, Activity, Change, NewMachine, kind};
use crate::{Documents, MapRunSettings, Result};

/// Each of the first three may start the one before it. The last is a copy of the third.
const MACHINES: [&str; 4] = ["m0", "m1", "m2", "doomed"];
/// The executions that clients start, by machine and name.
pub const EXECUTIONS: [&str; 12] = [
    "m0:e0",
    "m1:e1",
    "m2:e2",
    "m0:e3",
    "m1:e4",
    "m2:e5",
    "m1:stopped",
    "m2:stopped",
    "doomed:e6",
    "doomed:e7",
    "strict:e8",
    "tolerant:e9",
];

pub struct Meddling {
    definitions: Vec<serde_json::Value>,
    /// The statements that undo damage.
    repairs: Vec<(String, [Value; 3])>,
    damaged: BTreeSet<ExecutionId>,
    has_deleted: bool,
    pub mending: Mending,
}

fn edit<T>(store: &Store, edit: impl FnOnce(&mut Documents<'_>) -> Result<T>) -> T {
    let mut db = store.write().unwrap();
    db.count_edit().unwrap();
    let value = edit(&mut Documents::new(&mut db, Timestamp(0))).unwrap();
    db.commit().unwrap();
    value
}

pub fn put_machine(store: &Store, name: &str, definition: &serde_json::Value) {
    let settings = Change { definition: Some(definition.to_string()), ..Change::default() };
    let new = NewMachine { name: name.to_owned(), settings, ..NewMachine::default() };
    edit(store, |documents| {
        registry::machines::put(documents, machines::arn("stateMachine", name), String::new(), new)
    });
}

pub fn launch(machine: &str, name: Option<&str>, input: Payload) -> Request {
    let (machine_arn, name) = (machines::arn("stateMachine", machine), name.map(str::to_owned));
    Request::Start(Box::new(Launch {
        machine_arn,
        name,
        input,
        trace_header: None,
        synchronous: false,
        parent: None,
    }))
}

impl Meddling {
    pub fn deploy(store: &Store, rng: &mut Xoshiro256PlusPlus) -> Self {
        let (arn, name) = (machines::arn("activity", ACTIVITY), ACTIVITY.to_owned());
        let (created, encryption, tags) = Default::default();
        let activity = Activity { arn, name, created, encryption, tags };
        edit(store, |documents| documents.put(kind::ACTIVITY, &activity.arn, &activity));

        let (mut definitions, mut child) = (Vec::new(), None);
        for (name, depth) in MACHINES.into_iter().zip([1, 2, 2]) {
            definitions.push(Generator { rng, child, express: false, names: 0 }.flow(depth));
            child = Some(machines::arn("stateMachine", name));
        }
        definitions.push(definitions[2].clone());
        for (name, definition) in MACHINES.into_iter().zip(&definitions) {
            put_machine(store, name, definition);
        }
        let mending = Mending::deploy(store, rng);
        Self {
            definitions,
            repairs: Vec::new(),
            damaged: BTreeSet::new(),
            has_deleted: false,
            mending,
        }
    }

    pub fn has_damaged(&self, execution: ExecutionId) -> bool {
        self.damaged.contains(&execution)
    }
}

impl Simulation {
    pub fn add_clients(&mut self) {
        for (number, execution) in EXECUTIONS.into_iter().enumerate() {
            let (machine, name) = execution.split_once(':').unwrap();
            let request =
                launch(machine, Some(name), Payload::trusted(format!(r#"{{"n":{number}}}"#)));
            let then = Then::Acknowledge(machines::arn("execution", execution));
            self.actors.push((None, Actor::asker(request, then)));
        }
        self.actors.extend((0..2).map(|_| (None, Actor::activity_worker())));
    }

    pub fn ask(&mut self, request: Request) {
        self.actors.push((None, Actor::asker(request, Then::Nothing)));
    }

    pub fn meddle(&mut self) {
        if self.chance(120) {
            let execution = machines::arn("execution", EXECUTIONS[self.rng.random_range(6..8)]);
            if let Ok(entry) = self.find(&execution) {
                self.ask(Request::Execution(
                    entry.id(),
                    Order::Signal(Signal::Stop(Failure::default())),
                ));
            }
        }
        if self.chance(200) {
            self.update();
        }
        if self.chance(150) {
            self.damage();
        }
        if !self.is_stormy || self.rng.random_ratio(1, 200) {
            for (sql, params) in std::mem::take(&mut self.meddling.repairs) {
                self.database.tamper(&sql, &params);
            }
        }
        if self.chance(400) {
            self.delete_doomed();
        }
    }

    /// Changes a definition's text and a Map Run's concurrency, neither of which changes a result.
    fn update(&mut self) {
        let index = self.rng.random_range(0..3);
        self.meddling.definitions[index]["Comment"] = self.now().to_string().into();
        put_machine(&self.store, MACHINES[index], &self.meddling.definitions[index]);
        self.refresh_programs();
        let runs = self.store.read().unwrap().running_map_runs(Partitions::ALL).unwrap();
        if let Some(run) = runs.choose(&mut self.rng) {
            let max_concurrency = Some(self.rng.random_range(0..3));
            self.ask(Request::UpdateMapRun(
                run.id,
                MapRunSettings { max_concurrency, ..Default::default() },
            ));
        }
    }

    pub fn refresh_programs(&self) {
        self.processes[0].context.programs.refresh(&mut self.store.read().unwrap()).unwrap();
    }

    /// Flips a bit in a frame or an attempt of a running execution.
    fn damage(&mut self) {
        let mut running = self.entries(Group::Kind(Kind::Standard));
        let runs = self.store.read().unwrap().running_map_runs(Partitions::ALL).unwrap();
        runs.iter().for_each(|run| running.extend(self.entries(Group::Run(run.id))));
        running.retain(|entry| entry.is_running());
        let Some(id) = running.choose(&mut self.rng).map(|entry| entry.id()) else { return };
        let whole = self.store.read().unwrap().whole_executions(&[id]).unwrap().remove(0).unwrap();
        let frames = whole.frames.into_iter().map(|(_, record)| ("frames", record));
        let attempts = whole.attempts.into_iter().map(|row| ("attempts", row.record));
        let records = Vec::from_iter(frames.chain(attempts));
        let Some((table, record)) = records.choose(&mut self.rng).cloned() else { return };
        let mut damaged = record.clone();
        damaged[self.rng.random_range(0..record.len())] ^= 1 << self.rng.random_range(0..8);

        let sql = format!("UPDATE {table} SET record = ?3 WHERE execution = ?1 AND record = ?2");
        self.database.tamper(&sql, &[id.into(), record.clone().into(), damaged.clone().into()]);
        self.meddling.repairs.insert(0, (sql, [id.into(), damaged.into(), record.into()]));
        self.meddling.damaged.insert(id);
    }

    /// Marks the doomed machine, once every start has been answered.
    fn delete_doomed(&mut self) {
        if self.acknowledged.len() == EXECUTIONS.len() && !self.meddling.has_deleted {
            self.meddling.has_deleted = true;
            edit(&self.store, |documents| {
                deletion::mark(documents, &machines::arn("stateMachine", "doomed"))
            });
            self.refresh_programs();
        }
    }

    /// Redrives what failed or was stopped, and goes on with the deletion. Returns whether all is done.
    pub fn tidy_up(&mut self) -> bool {
        let mut is_done = self.acknowledged.len() == EXECUTIONS.len() && self.mend();
        for execution in &EXECUTIONS[6..8] {
            let Ok(entry) = self.find(&machines::arn("execution", execution)) else { continue };
            let has_frames =
                self.database.count(&format!("frames WHERE execution = {}", entry.id())) > 0;
            if Status::UNSUCCESSFUL.contains(&entry.row.status) && has_frames {
                if self.rng.random() {
                    self.ask(Request::Execution(entry.id(), Order::Redrive { client_token: None }));
                } else {
                    self.revise(entry.id());
                }
                is_done = false;
            }
        }
        if is_done && self.database.count("executions WHERE status = 0") == 0 {
            self.delete_doomed();
        }
        let doomed = machines::arn("stateMachine", "doomed");
        let remaining = edit(&self.store, |documents| deletion::delete_page(documents, &doomed));
        is_done && self.meddling.has_deleted && remaining == Remaining::Nothing
    }
}
