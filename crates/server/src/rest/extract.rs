//! Extractors whose refusals name the field at fault, in REST's own error shape.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::Error;
use crate::bodies::parse;

/// A query string. A repeated name fills a `Vec`.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let query = parts.uri.query().unwrap_or_default();
        let fields = serde_html_form::Deserializer::from_bytes(query.as_bytes());
        serde_path_to_error::deserialize(fields).map(Self).map_err(Error::invalid)
    }
}

/// A JSON body. An empty one reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        let bytes = Bytes::from_request(request, state).await.map_err(Error::invalid)?;
        parse(&bytes).map(Self).map_err(Error::invalid)
    }
}

/// Checks a listing's `limit`, and gives the default for none.
pub(super) fn page_size(limit: Option<usize>) -> Result<Option<usize>, Error> {
    match limit.unwrap_or(100) {
        size @ 1..=1000 => Ok(Some(size)),
        _ => Err(Error::invalid("limit is from 1 to 1000")),
    }
}
