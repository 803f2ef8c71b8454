//! What the console's routes take from a request.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use dandori_console::Viewer;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::reply::Problem;
use crate::App;
use crate::auth::{Principal, Right};

/// The fields of a query string or, for a POST, of a form. One that was left blank counts as absent.
pub(super) struct Fields<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &()) -> Result<Self, Problem> {
        decode(&pairs(request).await?).map(Self)
    }
}

/// The names and values of the fields that are not blank.
pub(super) async fn pairs(request: Request) -> Result<Vec<(String, String)>, Problem> {
    let encoded = if request.method().is_safe() {
        Bytes::copy_from_slice(request.uri().query().unwrap_or_default().as_bytes())
    } else {
        Bytes::from_request(request, &())
            .await
            .map_err(|refusal| Problem::new(refusal.status(), refusal))?
    };
    let all = form_urlencoded::parse(&encoded).into_owned();
    Ok(all.filter(|(_, value)| !value.is_empty()).collect())
}

/// Only a value that is refused as it stands is tidied, since in a name every character counts.
pub(super) fn decode<T: DeserializeOwned>(pairs: &[(String, String)]) -> Result<T, Problem> {
    let mut fields = pairs.to_vec();
    let mut tidied = Vec::new();
    loop {
        fields.retain(|(_, value)| !value.is_empty());
        let filled = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
        let form = serde_html_form::Deserializer::from_bytes(filled.as_bytes());
        let refusal = match serde_path_to_error::deserialize(form) {
            Ok(request) => return Ok(request),
            Err(refusal) => refusal,
        };
        let culprit = refusal.path().to_string();
        let Some((name, value)) = fields.iter_mut().find(|(name, _)| *name == culprit) else {
            return Err(Problem::invalid(refusal));
        };
        if tidied.contains(&culprit) {
            return Err(Problem::invalid(explain(name, value, &refusal.inner().to_string())));
        }
        *value = tidy(value);
        tidied.push(culprit);
    }
}

/// A number without the spaces, percent sign and thousands' commas that people write it with.
fn tidy(value: &str) -> String {
    let value = value.trim().trim_end_matches('%').trim_end();
    let digits = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count();
    // In `1,5` and `0,500` the comma may be a decimal one.
    let has_thousands =
        !value.starts_with('0') && value.split(',').skip(1).all(|group| digits(group) == 3);
    if has_thousands { value.replace(',', "") } else { value.to_owned() }
}

fn explain(name: &str, value: &str, reason: &str) -> String {
    let name = name.replace('_', " ");
    match reason {
        "invalid digit found in string" => format!("{name}: {value:?} is not a whole number"),
        "invalid float literal" => format!("{name}: {value:?} is not a number"),
        _ => format!("{name}: {reason}"),
    }
}

/// Who is asking, and when.
pub(super) struct Who(pub Viewer);

impl FromRequestParts<()> for Who {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &()) -> Result<Self, Problem> {
        let now = App::from_request_parts(parts, state).await?.engine.now().to_datetime();
        let may = |right| parts.extensions.get::<Arc<Principal>>().is_some_and(|it| it.may(right));
        Ok(Self(Viewer { now, can_write: may(Right::Operate), is_admin: may(Right::Administer) }))
    }
}

/// A field's text without the space around it, unless nothing else is there.
pub(super) fn filled(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Form {
        name: Option<String>,
        min_objects: Option<u64>,
        headroom: Option<f64>,
    }

    fn read(encoded: &[u8]) -> Result<Form, String> {
        let pairs = Vec::from_iter(form_urlencoded::parse(encoded).into_owned());
        decode(&pairs).map_err(|problem| problem.message().to_owned())
    }

    #[test]
    fn takes_numbers_as_people_write_them_and_names_as_they_are() {
        let form = read(b"name=1,000+&min_objects=1,000,000+&headroom=10+%25");
        let (name, min_objects) = (Some("1,000 ".into()), Some(1_000_000));
        assert_eq!(form, Ok(Form { name, min_objects, headroom: Some(10.0) }));
        assert_eq!(read(b"min_objects=+").unwrap().min_objects, None);
        assert_eq!(read(b"headroom=1,5").unwrap_err(), r#"headroom: "1,5" is not a number"#);
        let refusal = read(b"min_objects=many").unwrap_err();
        assert_eq!(refusal, r#"min objects: "many" is not a whole number"#);
    }
}
