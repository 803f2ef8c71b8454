//! Refusals and faults, with the HTTP status of each.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use dandori_engine::Code;
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

/// A request that was not carried out.
#[derive(Debug, Serialize, ToSchema)]
pub struct Error {
    #[serde(skip)]
    pub status: StatusCode,
    /// A stable name to branch on, such as `ExecutionDoesNotExist`.
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }

    /// The request itself is at fault.
    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "ValidationException", message)
    }

    pub(crate) fn from_aws(error: dandori_engine::Error) -> Self {
        Self::from(error).with_aws_status()
    }

    /// With the status that AWS gives it: 400 for nearly every refusal.
    pub(crate) fn with_aws_status(self) -> Self {
        let status = match self.code {
            "ConflictException" => StatusCode::CONFLICT,
            "ServiceQuotaExceededException" => StatusCode::PAYMENT_REQUIRED,
            _ if self.status.is_server_error() => self.status,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, ..self }
    }
}

impl From<dandori_engine::Error> for Error {
    fn from(error: dandori_engine::Error) -> Self {
        let dandori_engine::Error::Refused { code, message } = error else {
            tracing::error!(%error, "a request failed");
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalFailure", error);
        };
        let status = match code {
            Code::AccessDeniedException => StatusCode::FORBIDDEN,
            Code::ThrottlingException => StatusCode::TOO_MANY_REQUESTS,
            Code::DamagedRecord => StatusCode::INTERNAL_SERVER_ERROR,
            Code::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::ActivityAlreadyExists
            | Code::ConflictException
            | Code::ExecutionAlreadyExists
            | Code::ExecutionNotRedrivable
            | Code::StateMachineAlreadyExists
            | Code::StateMachineDeleting => StatusCode::CONFLICT,
            Code::ActivityDoesNotExist
            | Code::ExecutionDoesNotExist
            | Code::ResourceNotFound
            | Code::StateMachineDoesNotExist => StatusCode::NOT_FOUND,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, code: code.as_str(), message }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, Denial::of(self.status, &self.message), axum::Json(self)).into_response()
    }
}

/// The reason for a refusal, which a response of status 403 carries for the audit trail.
#[derive(Clone)]
pub(crate) struct Denial(pub String);

impl Denial {
    pub fn of(status: StatusCode, reason: &str) -> Option<Extension<Self>> {
        (status == StatusCode::FORBIDDEN).then(|| Extension(Self(reason.to_owned())))
    }
}

pub(crate) fn forbidden(why: impl ToString) -> Error {
    Error::new(StatusCode::FORBIDDEN, "AccessDeniedException", why)
}

pub(crate) fn no_rule() -> Error {
    forbidden("no rule says who may use this route, so nobody may")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_record_is_the_servers_fault() {
        let status = |code| Error::from_aws(dandori_engine::Error::refused(code, "")).status;
        assert_eq!(status(Code::DamagedRecord), StatusCode::INTERNAL_SERVER_ERROR);
        assert_eq!(status(Code::ExecutionDoesNotExist), StatusCode::BAD_REQUEST);
    }
}
