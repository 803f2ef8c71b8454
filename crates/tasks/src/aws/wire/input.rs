//! Checks a task's parameters against a model and hands them to a codec.

use aws_smithy_schema::serde::{SerdeError, SerializableStruct, ShapeSerializer};
use aws_smithy_schema::{Schema, prelude};
use aws_smithy_types::date_time::Format;
use aws_smithy_types::{Blob, DateTime, Document, Number, base64};
use dandori_asl::as_text;
use serde_json::{Map, Value};

use super::bytes_as_text::is_base64;
use super::schema::{Direction, Schemas, Static};
use crate::aws::model::{Action, Kind, Member, Protocol, Shape};
use crate::aws::names::Dialect;

/// A structure whose members have the types that the model wants.
pub struct Structure {
    schema: Static,
    members: Vec<(Static, Input)>,
}

enum Input {
    Structure(Structure),
    List(Vec<Input>),
    Map(Vec<(String, Input)>),
    Document(Document),
    Text(String),
    Bytes(Vec<u8>),
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Time(DateTime),
    Null,
}

/// Types the parameters of a request, or says which is wrong.
pub fn check(action: Action, dialect: Dialect, parameters: &Value) -> Result<Structure, String> {
    let schemas = Schemas { model: action.model, direction: Direction::Request };
    let schema = schemas.root(action);
    match (&action.operation.input, parameters) {
        (Some(input), Value::Object(fields)) => {
            Checker { schemas, dialect }.structure(schema, action.model.shape(input), fields)
        }
        // Without `Parameters` the state's input arrives here, whatever it is.
        (None, _) => Ok(Structure { schema, members: Vec::new() }),
        (Some(_), _) => Err("The parameters must be a JSON object".to_owned()),
    }
}

struct Checker {
    schemas: Schemas,
    dialect: Dialect,
}

impl Checker {
    fn structure(
        &self,
        schema: Static,
        shape: &'static Shape,
        fields: &Map<String, Value>,
    ) -> Result<Structure, String> {
        let mut given = vec![None; shape.members.len()];
        for (field, value) in fields {
            let index = position(shape, field).ok_or_else(|| {
                format!("The field \"{field}\" is not supported by Step Functions")
            })?;
            given[index] = Some(value).filter(|value| !value.is_null());
        }
        let protocol = self.schemas.model.protocol();
        let mut members = Vec::new();
        for (((name, member), given), member_schema) in
            shape.members.iter().zip(given).zip(schema.members())
        {
            let is_payload = shape.payload.as_ref() == Some(name);
            let target = self.schemas.model.shape(member);
            let input = match given {
                Some(Value::Array(items)) if items.is_empty() && protocol == Protocol::Ec2 => {
                    continue;
                }
                Some(value) => self.value(name, member, value)?,
                None if member.idempotency_token => Input::Text(uuid::Uuid::new_v4().to_string()),
                None if is_payload
                    && protocol == Protocol::RestJson
                    && target.kind == Kind::Structure =>
                {
                    self.value(name, member, &Map::new().into())?
                }
                None => continue,
            };
            // A body is written with its own schema, or it would be wrapped in the member's name.
            let written_as = match &input {
                Input::Structure(body) if is_payload => body.schema,
                Input::Document(_) if is_payload => &prelude::DOCUMENT,
                _ => *member_schema,
            };
            members.push((written_as, input));
        }
        Ok(Structure { schema, members })
    }

    fn value(&self, field: &str, member: &'static Member, value: &Value) -> Result<Input, String> {
        let shape = self.schemas.model.shape(member);
        let text = || as_text(value);
        let wrong = |wanted: &str| {
            format!("The value for the field '{}' must be {wanted}", self.dialect.member(field))
        };
        Ok(match (shape.kind, value) {
            (_, Value::Null) => Input::Null,
            (Kind::Structure, _) if shape.document => Input::Document(document(value)),
            (Kind::Structure, Value::Object(fields)) => {
                Input::Structure(self.structure(self.schemas.structure(member), shape, fields)?)
            }
            (Kind::Map, Value::Object(entries)) => {
                let entry = |(key, value): (&String, _)| {
                    Ok((key.clone(), self.value(field, &shape.element, value)?))
                };
                Input::Map(entries.iter().map(entry).collect::<Result<_, String>>()?)
            }
            (Kind::List, Value::Array(items)) => {
                let items = items.iter().map(|item| self.value(field, &shape.element, item));
                Input::List(items.collect::<Result<_, _>>()?)
            }
            (Kind::Structure | Kind::Map, _) => return Err(wrong("an object")),
            (Kind::List, _) => return Err(wrong("an array")),
            // Step Functions sends any JSON where a string is wanted, such as a message, as its text.
            (Kind::String, _) => Input::Text(text()),
            (Kind::Boolean, _) => {
                Input::Boolean(text().parse().map_err(|_| wrong("true or false"))?)
            }
            (Kind::Integer | Kind::Long, _) => {
                Input::Integer(integer(&text()).ok_or_else(|| wrong("an integer"))?)
            }
            (Kind::Double, _) => Input::Double(text().parse().map_err(|_| wrong("a number"))?),
            (Kind::Timestamp, _) => {
                Input::Time(timestamp(value).ok_or_else(|| wrong("an ISO 8601 timestamp"))?)
            }
            // AWS stores an object's body as JSON even when it is a string, quotes and all.
            (Kind::Blob, _) if shape.streaming || member.streaming => {
                Input::Bytes(value.to_string().into())
            }
            (Kind::Blob, _) if !is_base64(self.dialect, &self.schemas.model.service, field) => {
                Input::Bytes(text().into())
            }
            (Kind::Blob, _) => {
                Input::Bytes(base64::decode(text()).map_err(|_| wrong("Base64 text"))?)
            }
        })
    }
}

/// Finds a member by the model's name, by that name in any case, or by Step Functions' name.
fn position(shape: &Shape, field: &str) -> Option<usize> {
    let names = || shape.members.keys();
    (shape.members.get_index_of(field))
        .or_else(|| names().position(|name| name.eq_ignore_ascii_case(field)))
        .or_else(|| names().position(|name| Dialect::Sdk.member(name) == field))
}

fn integer(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

fn timestamp(value: &Value) -> Option<DateTime> {
    match value {
        Value::String(text) => DateTime::from_str(text, Format::DateTimeWithOffset).ok(),
        _ => DateTime::from_str(&value.as_number()?.to_string(), Format::EpochSeconds).ok(),
    }
}

fn document(value: &Value) -> Document {
    match value {
        Value::Null => Document::Null,
        Value::Bool(value) => Document::Bool(*value),
        Value::String(text) => Document::String(text.clone()),
        Value::Number(number) => Document::Number(
            (number.as_u64().map(Number::PosInt).or_else(|| number.as_i64().map(Number::NegInt)))
                .unwrap_or_else(|| Number::Float(number.as_f64().unwrap_or_default())),
        ),
        Value::Array(items) => Document::Array(items.iter().map(document).collect()),
        Value::Object(fields) => Document::Object(
            fields.iter().map(|(name, value)| (name.clone(), document(value))).collect(),
        ),
    }
}

impl SerializableStruct for Structure {
    fn schema(&self) -> &Schema<'_> {
        self.schema
    }

    fn serialize_members(&self, serializer: &mut dyn ShapeSerializer) -> Result<(), SerdeError> {
        self.members.iter().try_for_each(|(schema, input)| input.write(schema, serializer))
    }
}

impl Input {
    fn write(&self, schema: &Schema<'_>, out: &mut dyn ShapeSerializer) -> Result<(), SerdeError> {
        let element = schema.member().unwrap_or(&prelude::STRING);
        match self {
            Self::Structure(value) if schema.member_name().is_some() => {
                out.write_struct(schema, value)
            }
            Self::Structure(value) => out.write_struct(value.schema, value),
            Self::List(items) => out.write_list(schema, &|out| {
                items.iter().try_for_each(|item| item.write(element, out))
            }),
            Self::Map(entries) => out.write_map(schema, &|out| {
                entries.iter().try_for_each(|(key, value)| {
                    out.write_string(&prelude::STRING, key)?;
                    value.write(element, out)
                })
            }),
            Self::Document(value) => out.write_document(schema, value),
            Self::Text(value) => out.write_string(schema, value),
            Self::Bytes(value) => out.write_blob(schema, Blob::new(value.clone())),
            Self::Boolean(value) => out.write_boolean(schema, *value),
            Self::Integer(value) => out.write_long(schema, *value),
            Self::Double(value) => out.write_double(schema, *value),
            Self::Time(value) => out.write_timestamp(schema, value),
            Self::Null => out.write_null(schema),
        }
    }
}
