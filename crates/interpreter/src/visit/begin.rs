//! What each type of state does with its input.

use dandori_asl::{Choice, Data, Fail, Failure, Kind, Map, Pass, Payload, Resource, Scope, Task};
use serde_json::Value;

use super::{Exit, MapStart, Visit};
use crate::thrown::Thrown;

/// What a state asks for when it begins.
pub(crate) enum Action<'a> {
    Exit(Exit),
    Wait {
        seconds: f64,
    },
    Call(&'a Resource, TaskPlan),
    /// Run a Parallel state's branches on this input.
    Branch(Payload),
    Map(&'a Map, MapStart),
}

/// A Task state's fields, evaluated for one attempt.
pub(crate) struct TaskPlan {
    pub parameters: Payload,
    pub timeout_seconds: Option<u64>,
    pub heartbeat_seconds: Option<u64>,
    pub role_arn: Option<String>,
}

impl Visit<'_> {
    /// Evaluates all that comes before the state's work. `kind` is the state's own, borrowed from
    /// the definition so that the action can outlive the visit.
    pub fn begin<'d>(&self, kind: &'d Kind) -> Result<Action<'d>, Thrown> {
        Ok(match kind {
            Kind::Pass(pass) => Action::Exit(self.pass(pass)?),
            Kind::Task(task) => Action::Call(&task.resource, self.plan_task(task)?),
            Kind::Choice(choice) => Action::Exit(self.choose(choice)?),
            Kind::Wait(wait) => {
                Action::Wait { seconds: self.wait_seconds(wait, &self.shown_input()?)? }
            }
            Kind::Succeed => Action::Exit(self.finish(self.shown_input()?)?),
            Kind::Fail(fail) => return Err(self.failure(fail)?.into()),
            Kind::Parallel(_) => {
                Action::Branch(self.seal(self.arguments(self.effective_input()?)?)?)
            }
            Kind::Map(map) => Action::Map(map, self.start_map(map)?),
        })
    }

    /// Leaves a Wait state whose time has come.
    pub fn wake(&self) -> Result<Exit, Thrown> {
        self.finish(self.effective_input()?)
    }

    /// The effective input, of the states for which TestState shows it.
    pub(super) fn shown_input(&self) -> Result<Data, Thrown> {
        let input = self.effective_input()?;
        self.inspect_step("afterInputPath", &input);
        Ok(input)
    }

    fn arguments(&self, input: Data) -> Result<Data, Thrown> {
        match &self.state.arguments {
            Some(template) => self.render(template, &input),
            None => Ok(input),
        }
    }

    fn pass(&self, pass: &Pass) -> Result<Exit, Thrown> {
        if let Some(result) = &pass.result {
            let result = Data::Built(result.clone());
            self.inspect_step("result", &result);
            return self.finish(result);
        }
        let result = self.arguments(self.shown_input()?)?;
        self.inspect_step("afterParameters", &result);
        self.finish(result)
    }

    fn choose(&self, choice: &Choice) -> Result<Exit, Thrown> {
        let input = self.shown_input()?;
        let scope = Scope::new(&input, self);
        for (index, rule) in choice.rules.iter().enumerate() {
            if rule.condition.evaluate(&scope).map_err(|error| self.throw(error))? {
                drop(scope);
                return self.follow((index, rule), input);
            }
        }
        drop(scope);
        if choice.default.is_none() {
            // The specification's `States.NoChoiceMatched` is not what AWS reports.
            return Err(self.throw_runtime(
                "Failed to transition out of the state. The state does not point to a next state.",
            ));
        }
        Ok(Exit { next: choice.default, ..self.finish(input)? })
    }

    fn failure(&self, fail: &Fail) -> Result<Failure, Thrown> {
        let input = self.shown_input()?;
        let error = self.text(fail.error.as_ref(), &input)?;
        Ok(Failure { error, cause: self.text(fail.cause.as_ref(), &input)? })
    }

    fn plan_task(&self, task: &Task) -> Result<TaskPlan, Thrown> {
        let input = self.shown_input()?;
        let timeout_seconds = self.positive("TimeoutSeconds", &task.timeout_seconds, &input)?;
        let heartbeat_seconds =
            self.positive("HeartbeatSeconds", &task.heartbeat_seconds, &input)?;
        let role_arn = self.role_arn(task, &input)?;
        let parameters = self.seal(self.arguments(input)?)?;
        let step = if self.is_jsonata() { "afterArguments" } else { "afterParameters" };
        self.inspect(step, || parameters.text().into());
        self.check_parameters(&task.resource, &parameters)?;
        Ok(TaskPlan { parameters, timeout_seconds, heartbeat_seconds, role_arn })
    }

    fn role_arn(&self, task: &Task, input: &Data) -> Result<Option<String>, Thrown> {
        let Some(template) = &task.credentials else { return Ok(None) };
        let credentials = self.render(template, input)?;
        match &credentials.value()["RoleArn"] {
            Value::String(arn) => Ok(Some(arn.clone())),
            other => Err(self
                .throw_runtime(format!("The field 'RoleArn' must be a string, but was: {other}"))),
        }
    }

    /// AWS refuses these parameters before it schedules the task.
    fn check_parameters(&self, resource: &Resource, parameters: &Payload) -> Result<(), Thrown> {
        let Some(field) = resource.malformed_argument(|| parameters.value()) else { return Ok(()) };
        Err(self.throw_runtime(format!(
            "The Parameters '{}' could not be used to start the Task: \
             [The value of the field '{field}' has an invalid format]",
            parameters.text()
        )))
    }
}
