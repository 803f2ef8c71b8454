//! From a state's result, or its caught error, to its output and assignments.

use dandori_asl::{
    Assign, Catcher, Data, Failure, Kind, Payload, ResultPath, Rule, Scope, StateId, Template,
};
use serde_json::json;

use super::Visit;
use crate::Variables;
use crate::thrown::{TIMEOUT, Thrown};

/// How a state is left.
pub(crate) struct Exit {
    pub output: Payload,
    /// Takes effect only now, so all of the state's expressions saw the values at its entry.
    pub assigned: Variables,
    pub next: Option<StateId>,
    /// The index of the Choice rule or catcher that was taken.
    pub route: Option<u32>,
}

/// The bytes that variables count for.
pub(crate) fn total_size(variables: &Variables) -> usize {
    variables.iter().map(|(_, value)| value.size()).sum()
}

/// What a state came to.
#[derive(Clone, Copy)]
enum Ending<'a> {
    Result(&'a Data),
    Error(&'a Data),
}

impl Visit<'_> {
    /// Leaves by the state's own `Assign`, `Output` and `Next`.
    pub fn finish(&self, result: Data) -> Result<Exit, Thrown> {
        let state = self.state;
        self.leave(result, state.assign.as_ref(), state.output.as_ref(), state.next)
    }

    /// Leaves by a Choice rule, whose `Assign` and `Output` replace the state's.
    pub(super) fn follow(
        &self,
        (index, rule): (usize, &Rule),
        input: Data,
    ) -> Result<Exit, Thrown> {
        let exit =
            self.leave(input, rule.assign.as_ref(), rule.output.as_ref(), Some(rule.next))?;
        Ok(Exit { route: index.try_into().ok(), ..exit })
    }

    /// Leaves by a catcher, which bypasses `ResultSelector` and `OutputPath`.
    pub fn catch(
        &self,
        (index, catcher): (usize, &Catcher),
        failure: &Failure,
    ) -> Result<Exit, Thrown> {
        // A missing cause is null, but a timeout's is empty.
        let is_timeout = failure.error.as_deref() == Some(TIMEOUT);
        let cause = failure.cause.as_deref().or(is_timeout.then_some(""));
        let error = Data::Built(json!({ "Error": failure.error, "Cause": cause }));
        let assigned = self.assign(catcher.assign.as_ref(), Ending::Error(&error))?;
        let output = match &catcher.output {
            Some(template) => self.output(template, Ending::Error(&error))?,
            None => self.place(&catcher.result_path, error)?,
        };
        self.inspect_step("afterResultPath", &output);
        let (next, route) = (Some(catcher.next), index.try_into().ok());
        Ok(Exit { output: self.seal(output)?, assigned, next, route })
    }

    /// Whether anything reads the state's result.
    pub fn reads_result(&self) -> bool {
        let state = self.state;
        let replaced = matches!(state.result_path, ResultPath::Discard)
            || state.output.as_ref().is_some_and(|it| it.is_input() || it.as_constant().is_some());
        !replaced || state.assign.is_some() || state.result_selector.is_some()
    }

    fn leave(
        &self,
        result: Data,
        assign: Option<&Assign>,
        output: Option<&Template>,
        next: Option<StateId>,
    ) -> Result<Exit, Thrown> {
        let assigned = self.assign(assign, Ending::Result(&result))?;
        let output = match output {
            Some(template) => self.output(template, Ending::Result(&result))?,
            None => self.filter(&self.state.output_path, self.merge(result)?)?,
        };
        Ok(Exit { output: self.seal(output)?, assigned, next, route: None })
    }

    /// `ResultSelector`, then `ResultPath`.
    fn merge(&self, mut result: Data) -> Result<Data, Thrown> {
        if matches!(self.state.kind, Kind::Choice(_) | Kind::Wait(_) | Kind::Succeed) {
            return Ok(result);
        }
        if let Some(selector) = &self.state.result_selector {
            result = self.render(selector, &result)?;
        }
        self.inspect_step("afterResultSelector", &result);
        let merged = self.place(&self.state.result_path, result)?;
        self.inspect_step("afterResultPath", &merged);
        Ok(merged)
    }

    fn place(&self, path: &ResultPath, result: Data) -> Result<Data, Thrown> {
        let merged = path.apply(self.input.into(), result, self.state.edition);
        merged.map_err(|error| self.throw_plainly(error))
    }

    fn output(&self, template: &Template, ending: Ending<'_>) -> Result<Data, Thrown> {
        match ending {
            _ if template.is_input() => Ok(self.input.into()),
            Ending::Result(result) if template.is_result() => Ok(result.clone()),
            _ => template.render(&self.scope(ending)).map_err(|it| self.throw(it)),
        }
    }

    fn assign(&self, assign: Option<&Assign>, ending: Ending<'_>) -> Result<Variables, Thrown> {
        let Some(assign) = assign else { return Ok(Variables::new()) };
        let values = assign.render(&self.scope(ending)).map_err(|error| self.throw(error))?;
        let assigned = values.into_iter().map(|(name, value)| Ok((name, self.keep(value)?)));
        let assigned = assigned.collect::<Result<Variables, Thrown>>()?;
        self.check_size(total_size(&assigned), self.world.limits.payload_bytes)?;
        Ok(assigned)
    }

    /// JSONPath sees the result or the error as `$`; JSONata sees it beside the input.
    fn scope<'s>(&'s self, ending: Ending<'s>) -> Scope<'s> {
        match ending {
            Ending::Result(data) | Ending::Error(data) if !self.is_jsonata() => {
                Scope::new(data, self)
            }
            Ending::Result(result) => Scope::new(self.input, self).with_result(result),
            Ending::Error(error) => Scope::new(self.input, self).with_error_output(error),
        }
    }
}
