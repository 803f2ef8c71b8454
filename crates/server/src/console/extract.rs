//! What the console's routes take from a request.

use std::convert::Infallible;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use dandori_console::Viewer;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::reply::Problem;
use crate::App;
use crate::auth::Role;

/// The fields of a query string or, for a POST, of a form. One that was left blank counts as absent.
pub(super) struct Fields<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        decode(&pairs(request, app).await?).map(Self)
    }
}

/// The names and values of the fields that are not blank.
pub(super) async fn pairs(request: Request, app: &App) -> Result<Vec<(String, String)>, Problem> {
    let encoded = if request.method().is_safe() {
        Bytes::copy_from_slice(request.uri().query().unwrap_or_default().as_bytes())
    } else {
        Bytes::from_request(request, app)
            .await
            .map_err(|refusal| Problem::new(refusal.status(), refusal))?
    };
    let all = form_urlencoded::parse(&encoded).into_owned();
    Ok(all.filter(|(_, value)| !value.is_empty()).collect())
}

pub(super) fn decode<T: DeserializeOwned>(pairs: &[(String, String)]) -> Result<T, Problem> {
    let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let fields = serde_html_form::Deserializer::from_bytes(encoded.as_bytes());
    serde_path_to_error::deserialize(fields).map_err(Problem::invalid)
}

/// Who is asking, and when.
pub(super) struct Who(pub Viewer);

impl FromRequestParts<App> for Who {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        let can_write = parts.extensions.get::<Role>() == Some(&Role::Admin);
        Ok(Self(Viewer { now: app.engine.now().to_datetime(), can_write }))
    }
}
