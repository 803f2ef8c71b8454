//! The outside world of a test: scripted, and remembering what it was asked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dandori_asl::{Definition, Failure, Kind, Pattern, Payload};
use dandori_engine::{CallLog, Caller, ItemStream, Items, Reply, Resume, Slots, Task, Tasks};
use dandori_interpreter::{Item, ItemReader};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::Value;

use super::matching::includes;
use super::{Mocks, Response};

/// Answers a state's numbered invocation when the case has no mock for it.
pub type Fallback = Arc<dyn Fn(&str, u32) -> Option<Result<Payload, Failure>> + Send + Sync>;

pub(super) struct World {
    pub definition: Arc<Definition>,
    pub mocks: Mocks,
    pub fallback: Option<Fallback>,
    pub task_time: Duration,
    pub record: Mutex<Record>,
}

#[derive(Default)]
pub(super) struct Record {
    /// The inputs of each state's calls.
    pub calls: HashMap<String, Vec<Payload>>,
    /// The first call that no mock answered: its state and input.
    pub unanswered: Option<(String, Payload)>,
    /// How often each response has been given, by state and position.
    uses: HashMap<(String, usize), u32>,
}

impl World {
    /// Of the responses that fit the input, the first that is not used up, or else the last.
    fn respond(&self, state: &str, input: &Payload) -> Option<&Response> {
        let mut record = self.record.lock();
        record.calls.entry(state.to_owned()).or_default().push(input.clone());
        let responses = self.mocks.get(state)?.0.iter().enumerate();
        let mut chosen = None;
        for (position, response) in responses
            .filter(|(_, it)| it.when.as_ref().is_none_or(|when| includes(input.value(), when)))
        {
            chosen = Some(response);
            let uses = record.uses.entry((state.to_owned(), position)).or_default();
            if *uses < response.times.map_or(1, u32::from) {
                *uses += 1;
                break;
            }
        }
        chosen
    }

    fn unanswered(&self, state: &str, input: &Payload) -> Failure {
        self.record.lock().unanswered.get_or_insert_with(|| (state.to_owned(), input.clone()));
        Failure::new("States.Runtime", format!("The state '{state}' has no mock"))
    }

    fn awaits_token(&self, state: &str) -> bool {
        matches!(self.definition.find(state).map(|state| &state.kind),
            Some(Kind::Task(task)) if task.resource.pattern() == Pattern::WaitForTaskToken)
    }
}

impl Response {
    fn failure(&self) -> Failure {
        let error =
            if self.timeout { Some("States.Timeout".to_owned()) } else { self.throw.clone() };
        Failure { error, cause: self.cause.clone() }
    }
}

#[async_trait]
impl Tasks for World {
    fn is_mocked(&self, _task: &Task) -> bool {
        true
    }

    fn slots(&self, _task: &Task) -> Slots {
        Slots::unlimited()
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        let (state, input) = (task.call.state.as_str(), &task.call.parameters);
        let reply = match self.respond(state, input) {
            // Nobody answers the token, so the state's own timeout runs out.
            Some(response) if response.timeout && self.awaits_token(state) => {
                Reply::Returned(Payload::empty())
            }
            Some(response) => {
                let delay =
                    response.after.as_deref().and_then(|it| humantime::parse_duration(it).ok());
                let result =
                    response.result.clone().map(Payload::from).ok_or_else(|| response.failure());
                Reply::Delayed(delay.unwrap_or(self.task_time), result)
            }
            None => {
                let answer = self
                    .fallback
                    .as_ref()
                    .and_then(|fallback| fallback(state, task.call.invocation));
                Reply::Delayed(self.task_time, answer.ok_or_else(|| self.unanswered(state, input))?)
            }
        };
        Ok(reply)
    }
}

#[async_trait]
impl Items for World {
    async fn read(
        &self,
        _: &Caller,
        _: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure> {
        let (state, input) = (&*reader.state, &reader.parameters);
        let response = self.respond(state, input).ok_or_else(|| self.unanswered(state, input))?;
        let values = response.items.as_ref().ok_or_else(|| response.failure())?;
        let part = |key: &str| input.value()[key].as_str().unwrap_or_default();
        let source: Arc<str> =
            format!("s3://{}/{}", part("Bucket"), part("Key")).trim_end_matches('/').into();
        let item =
            |value: &Value| Item { value: value.clone().into(), key: None, source: source.clone() };
        let items = values
            .iter()
            .skip(resume.map_or(0, |resume| resume.taken as usize))
            .map(item)
            .collect();
        Ok(ItemStream { pin: String::new(), chunks: stream::iter([Ok(items)]).boxed() })
    }

    async fn write(
        &self,
        _: &Caller,
        _bucket: &str,
        _key: &str,
        body: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure> {
        body.try_for_each(|_| async { Ok(()) }).await
    }
}
