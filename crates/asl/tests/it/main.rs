//! Tests of the crate through its public interface.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests may fail loudly")]

mod choice;
mod corpora;
mod editions;
mod equivalence;
mod fuzz;
mod intrinsics;
mod jsonata;
mod jsonata_cost;
mod jsonpath;
mod pieces;
mod source;
mod validation;

use std::cell::Cell;

use chrono::{DateTime, Utc};
use dandori_asl::sandbox::{self, Sandbox, Unanswered};
use dandori_asl::{Data, Definition, Diagnostic, Document, Edition, Environment, EvalError, Scope};
use serde_json::{Value, json};

thread_local! {
    static EDITION: Cell<Edition> = const { Cell::new(Edition::Current) };
    static IS_SANDBOX_CLOSED: Cell<bool> = const { Cell::new(false) };
}

const CLOSED: &str = "the sandbox is closed";

/// Answers in the test's own thread, unless the test has closed it.
struct StandIn;

impl Sandbox for StandIn {
    fn ask(&self, request: &[u8]) -> Result<Vec<u8>, Unanswered> {
        match IS_SANDBOX_CLOSED.get() {
            true => Err(Unanswered::Failed(CLOSED.to_owned())),
            false => Ok(sandbox::answer(request)),
        }
    }
}

struct World {
    input: Value,
    variables: Value,
    draws: Cell<u64>,
}

impl World {
    fn new() -> Self {
        sandbox::install(StandIn);
        Self {
            input: json!({"first": true}),
            variables: json!({"user": {"name": "Ada"}, "match": 7}),
            draws: Cell::new(1),
        }
    }
}

impl Environment for World {
    fn context(&self, with_input: bool) -> Value {
        let mut context = json!({"Execution": {"Name": "run"}, "State": {"Name": "A"}});
        if with_input {
            context["Execution"]["Input"] = self.input.clone();
        }
        context
    }

    fn execution_input(&self) -> Option<Document<'_>> {
        Some((&self.input).into())
    }

    fn variable(&self, name: &str) -> Option<Document<'_>> {
        self.variables.get(name).map(Document::from)
    }

    fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp(1_900_000_000, 0).unwrap()
    }

    fn random(&self) -> u64 {
        self.draws.replace(self.draws.get().wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ 1)
    }

    fn edition(&self) -> Edition {
        EDITION.get()
    }
}

fn compile_state(state: &Value) -> Result<Definition, Vec<Diagnostic>> {
    Definition::compile_state("A", &state.to_string())
}

/// Evaluates a path or an intrinsic function as a field of `Parameters`.
fn try_jsonpath(text: &str, input: &Value) -> Option<Result<Value, EvalError>> {
    let definition =
        compile_state(&json!({"Type": "Pass", "Parameters": {"v.$": text}, "End": true})).ok()?;
    let template = definition.find("A")?.arguments.as_ref()?;
    Some(template.render(&Scope::new(input, &World::new())).map(|it| it.into_value()["v"].take()))
}

/// Evaluates an expression as a state's `Output`.
fn try_jsonata(text: &str, input: &Value) -> Option<Result<Value, EvalError>> {
    let state =
        json!({"Type": "Succeed", "QueryLanguage": "JSONata", "Output": format!("{{% {text} %}}")});
    let definition = compile_state(&state).ok()?;
    let template = definition.find("A")?.output.as_ref()?;
    Some(template.render(&Scope::new(input, &World::new())).map(Data::into_value))
}
