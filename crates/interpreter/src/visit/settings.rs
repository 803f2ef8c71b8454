//! Fields that hold a number, a time or a text, which a path or an expression may compute.

use dandori_asl::{
    Computed, Data, Edition, EvalError, Scope, Setting, Wait, as_text, parse_timestamp,
};
use serde_json::Value;

use super::Visit;
use crate::thrown::Thrown;

/// The value of an integer field, if the state has that field.
type Whole = Result<Option<u64>, Thrown>;

impl Visit<'_> {
    fn compute(&self, computed: &Computed, input: &Data) -> Result<Value, Thrown> {
        computed.evaluate(&Scope::new(input, self)).map_err(|error| self.throw(error))
    }

    /// A computed value of the right type is not one that its field allows.
    fn out_of_range<T>(&self, setting: &Setting<T>, message: String) -> Thrown {
        match setting {
            Setting::Computed(it) if it.is_jsonata() => {
                self.throw(EvalError::query(it.field(), message))
            }
            _ => self.throw_runtime(message),
        }
    }

    /// Computes a number; `parse` reads the text of a JSONPath's value, so `"3"` will do.
    fn number<T>(
        &self,
        computed: &Computed,
        input: &Data,
        noun: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<T, Thrown> {
        let value = self.compute(computed, input)?;
        if computed.is_jsonata() {
            let expected = if value.is_number() { noun } else { "number" };
            let parsed = parse(&value.to_string());
            return parsed.ok_or_else(|| self.throw(computed.unexpected_type(expected, &value)));
        }
        let text = as_text(&value);
        parse(&text).ok_or_else(|| {
            let (field, path) = (last_segment(computed.field()), computed.source());
            self.throw_runtime(format!(
                "The {field} field refers to value \"{text}\" which is not a valid {noun}: {path}"
            ))
        })
    }

    pub(super) fn integer(&self, setting: &Setting<u64>, input: &Data) -> Result<i64, Thrown> {
        match setting {
            Setting::Fixed(number) => Ok(i64::try_from(*number).unwrap_or(i64::MAX)),
            Setting::Computed(computed) => self.number(computed, input, "integer", parse_integer),
        }
    }

    /// An optional integer that may be zero.
    pub(super) fn count(&self, name: &str, setting: &Option<Setting<u64>>, input: &Data) -> Whole {
        self.at_least(0, setting, input, || format!("{name} cannot be negative."))
    }

    /// An optional integer above zero.
    pub(super) fn positive(
        &self,
        name: &str,
        setting: &Option<Setting<u64>>,
        input: &Data,
    ) -> Whole {
        self.at_least(1, setting, input, || format!("{name} must be positive."))
    }

    fn at_least(
        &self,
        least: u64,
        setting: &Option<Setting<u64>>,
        input: &Data,
        complaint: impl FnOnce() -> String,
    ) -> Whole {
        let Some(setting) = setting else { return Ok(None) };
        match u64::try_from(self.integer(setting, input)?) {
            Ok(number) if number >= least => Ok(Some(number)),
            _ => Err(self.out_of_range(setting, complaint())),
        }
    }

    pub(super) fn percentage(
        &self,
        name: &str,
        setting: Option<&Setting<f64>>,
        input: &Data,
    ) -> Result<Option<f64>, Thrown> {
        let Some(setting) = setting else { return Ok(None) };
        let number = match setting {
            Setting::Fixed(number) => *number,
            Setting::Computed(computed) => {
                self.number(computed, input, "float", |it| it.parse().ok())?
            }
        };
        if !(0.0..=100.0).contains(&number) {
            return Err(self.out_of_range(setting, format!("{name} must be between 0 and 100.")));
        }
        Ok(Some(number))
    }

    pub(super) fn text(
        &self,
        setting: Option<&Setting<String>>,
        input: &Data,
    ) -> Result<Option<String>, Thrown> {
        let computed = match setting {
            None => return Ok(None),
            Some(Setting::Fixed(text)) => return Ok(Some(text.clone())),
            Some(Setting::Computed(computed)) => computed,
        };
        match self.compute(computed, input)? {
            Value::String(text) => Ok(Some(text)),
            other if computed.is_jsonata() => {
                Err(self.throw(computed.unexpected_type("string", &other)))
            }
            other => Err(self.throw_runtime(format!(
                "The {} field refers to value \"{other}\" which is not a valid string: {}",
                computed.field(),
                computed.source()
            ))),
        }
    }

    /// How long a Wait state has left to wait, before any scaling.
    pub(super) fn wait_seconds(&self, wait: &Wait, input: &Data) -> Result<f64, Thrown> {
        const FORMAT: &str = "ISO-8601 extended offset date-time format string";
        let is_first_edition = self.state.edition == Edition::First;
        let until = match wait {
            Wait::Seconds(Setting::Fixed(seconds)) => return Ok(*seconds as f64),
            Wait::Seconds(Setting::Computed(computed)) => {
                let value = self.compute(computed, input)?;
                if computed.is_jsonata() && !value.is_number() {
                    return Err(self.throw(computed.unexpected_type("number", &value)));
                }
                let problem = match parse_integer(&as_text(&value)) {
                    Some(seconds @ 0..) => return Ok(seconds as f64),
                    Some(_) => "references a negative value",
                    None => "cannot be parsed as a long value",
                };
                return Err(self.throw_for_wait(computed, problem, &value));
            }
            Wait::Timestamp(Setting::Fixed(until)) => *until,
            Wait::Timestamp(Setting::Computed(computed)) => {
                let value = self.compute(computed, input)?;
                // Unlike a written one, it may have its `T` and `Z` in lower case.
                let text = value
                    .as_str()
                    .map(|it| if is_first_edition { it.into() } else { it.to_uppercase() });
                text.and_then(|text| parse_timestamp(&text)).ok_or_else(|| {
                    let verb = if computed.is_jsonata() {
                        "cannot be parsed as an"
                    } else {
                        "does not reference a valid"
                    };
                    self.throw_for_wait(computed, &format!("{verb} {FORMAT}"), &value)
                })?
            }
        };
        // AWS drops the fraction of a second.
        let until =
            if is_first_edition { until.timestamp_millis() } else { until.timestamp() * 1000 };
        Ok((until - self.world.now.0) as f64 / 1000.0)
    }

    fn throw_for_wait(&self, computed: &Computed, problem: &str, value: &Value) -> Thrown {
        let (field, path, value) = (computed.field(), computed.source(), as_text(value));
        if !computed.is_jsonata() {
            return self
                .throw_runtime(format!("The {field} parameter {problem}: {path} == {value}"));
        }
        let error = EvalError::query(field, format!("The {field} field {problem}: {value}"));
        // The expression itself ran, so AWS puts this failure after the state's entry.
        self.throw(error).following(self.moment.entered_event)
    }
}

fn parse_integer(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

fn last_segment(field: &str) -> &str {
    field.rsplit('/').next().unwrap_or(field)
}
