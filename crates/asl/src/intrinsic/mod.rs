//! Intrinsic function calls, such as `States.Format('{}', $.name)`.

mod functions;

use std::borrow::Cow;

use serde_json::Value;

use self::functions::{FUNCTIONS, Function};
use crate::cursor::{Cursor, Parsed};
use crate::path::{Reason, embedded_path};
use crate::{Data, EvalError, Path, Payload, Scope, SyntaxError, json, pieces};

/// AWS's limit on calls within calls.
const MAX_NESTING: usize = 10;

#[derive(Debug)]
pub(crate) struct Intrinsic {
    text: Box<str>,
    call: Call,
}

#[derive(Debug)]
struct Call {
    function: &'static Function,
    arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Argument {
    Literal(Value),
    Path(Path),
    Call(Call),
}

impl Intrinsic {
    /// A definition that `is_stored` may have the one more level that was once allowed.
    pub fn parse(text: &str, is_stored: bool) -> Result<Self, SyntaxError> {
        let levels = MAX_NESTING + usize::from(is_stored);
        Ok(Self { text: text.into(), call: Cursor::whole(text, |cursor| call(cursor, levels))? })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The paths among its arguments, at any depth.
    pub fn paths(&self) -> Vec<&Path> {
        let (mut paths, mut calls) = (Vec::new(), vec![&self.call]);
        while let Some(call) = calls.pop() {
            for argument in &call.arguments {
                match argument {
                    Argument::Literal(_) => {}
                    Argument::Path(path) => paths.push(path),
                    Argument::Call(call) => calls.push(call),
                }
            }
        }
        paths
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value, EvalError> {
        self.invoke(&self.call, scope)
    }

    /// What [`Intrinsic::evaluate`] would give, if that is a large object with some fields changed.
    pub fn shareable(&self, scope: &Scope) -> Option<Payload> {
        let (
            "States.JsonMerge",
            [Argument::Path(base), changes, Argument::Literal(Value::Bool(false))],
        ) = (self.call.function.name, &self.call.arguments[..])
        else {
            return None;
        };
        let pieces = base.shareable(scope)?.pieces()?;
        let changes = self.argument(changes, scope).ok()?;
        let changes = changes.as_object()?.iter();
        Some(pieces::change(
            pieces,
            changes.map(|(key, it)| (key.clone(), Data::Built(it.clone()))),
        ))
    }

    fn invoke(&self, call: &Call, scope: &Scope) -> Result<Value, EvalError> {
        // A large array, such as a batch's items, has been counted already and need not be parsed.
        if let ("States.ArrayLength", [Argument::Path(path)]) =
            (call.function.name, &call.arguments[..])
            && let Some(length) = path.shareable(scope).and_then(|array| array.measure().length)
        {
            return Ok(length.into());
        }
        let arguments = call.arguments.iter().map(|argument| self.argument(argument, scope));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let arguments: Vec<&Value> = arguments.iter().map(|argument| &**argument).collect();
        // No result is much larger than its arguments, so paying first bounds memory.
        arguments.iter().try_for_each(|argument| scope.spend(json::weight(argument)))?;
        (call.function.apply)(&arguments, scope.environment).map_err(|complaint| {
            EvalError::runtime(format!(
                "There was an error while evaluating the intrinsic function: {}. {}",
                self.text,
                complaint.about(call.function.name)
            ))
        })
    }

    fn argument<'a>(
        &self,
        argument: &'a Argument,
        scope: &'a Scope,
    ) -> Result<Cow<'a, Value>, EvalError> {
        match argument {
            Argument::Literal(value) => Ok(Cow::Borrowed(value)),
            Argument::Call(call) => self.invoke(call, scope).map(Cow::Owned),
            Argument::Path(path) => path.find(scope).map_err(|miss| {
                miss.into_error(|absence| {
                    let problem = match absence.reason {
                        Reason::NotAnArray => absence.why.clone(),
                        _ => format!(
                            "The JsonPath argument for the field '{path}' could not be found in the input '{}'",
                            path.quote_document(scope)
                        ),
                    };
                    format!("The function '{}' had the following error: {problem}", self.text)
                })
            }),
        }
    }
}

/// `levels` is how many calls may yet be nested, this one included.
fn call(cursor: &mut Cursor, levels: usize) -> Parsed<Call> {
    if levels == 0 {
        return cursor.fail(format!("more than {MAX_NESTING} nested functions"));
    }
    let name = cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '.');
    let Some(function) = FUNCTIONS.iter().find(|function| function.name == name) else {
        return cursor.fail(
            match json::closest(name, FUNCTIONS.iter().map(|function| function.name)) {
                Some(meant) => format!("unknown function (did you mean {meant}?)"),
                None => "expected a path or an intrinsic function".to_owned(),
            },
        );
    };
    cursor.require("(")?;
    if cursor.token(")") {
        return Ok(Call { function, arguments: Vec::new() });
    }
    // Format reads its own template's escapes, to tell `\{\}` from a placeholder.
    let mut keep_escapes = name == "States.Format";
    let arguments = cursor
        .separated(",", |cursor| argument(cursor, levels, std::mem::take(&mut keep_escapes)))?;
    cursor.require(")")?;
    Ok(Call { function, arguments })
}

fn argument(cursor: &mut Cursor, levels: usize, keep_escapes: bool) -> Parsed<Argument> {
    match cursor.peek() {
        Some('$') => embedded_path(cursor).map(Argument::Path),
        Some('S') => call(cursor, levels - 1).map(Argument::Call),
        Some('\'') => string(cursor, keep_escapes).map(|text| Argument::Literal(text.into())),
        _ => serde_json::from_str(
            cursor.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)),
        )
        .map(Argument::Literal)
        .or_else(|_| cursor.fail("expected an argument")),
    }
}

fn string(cursor: &mut Cursor, keep_escapes: bool) -> Parsed<String> {
    cursor.advance();
    let mut text = String::new();
    loop {
        match cursor.advance() {
            None => return cursor.fail("unclosed string"),
            Some('\'') => return Ok(text),
            Some('\\') => {
                let Some(escaped @ ('\'' | '{' | '}' | '\\')) = cursor.advance() else {
                    return cursor.fail("a backslash may only precede ', {, } or \\");
                };
                text.extend(keep_escapes.then_some('\\').into_iter().chain([escaped]));
            }
            Some(c) => text.push(c),
        }
    }
}
