//! The endpoint that local functions are given for Step Functions.
//!
//! A function has one set of AWS keys, which it needs for other services. So the endpoint's path
//! is a secret, and lets whoever knows it answer task tokens. Anything more takes a key.

use http::request::Parts;
use http::{Method, StatusCode};

use crate::auth::same;
use crate::error::{Error, forbidden};

const TOKEN_OPERATIONS: [&str; 3] = ["SendTaskSuccess", "SendTaskFailure", "SendTaskHeartbeat"];

#[derive(Clone)]
pub(crate) struct FunctionPath {
    secret: String,
    /// With no server in front there are no keys, and the secret serves as one.
    permits_all: bool,
}

impl FunctionPath {
    pub fn new(permits_all: bool) -> Self {
        Self { secret: hex::encode(rand::random::<[u8; 20]>()), permits_all }
    }

    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Refuses whatever does not know the secret, or is meant for another service.
    pub fn check(&self, head: &Parts, is_step_functions: bool) -> Result<(), Error> {
        let first = head.uri.path().split('/').nth(1).unwrap_or_default();
        if !same(&self.secret, first) {
            return Err(forbidden("this address is for the functions that Dandori starts"));
        }
        if head.method != Method::POST || !is_step_functions {
            let message = "A function called an AWS service, and there is none here. Start an \
                emulator such as moto and name it with --emulator URL, or pass --aws.";
            return Err(Error::new(StatusCode::BAD_REQUEST, "EmulatorNeeded", message));
        }
        Ok(())
    }

    /// Whether the secret alone is enough for an operation.
    pub fn permits(&self, operation: &str) -> bool {
        self.permits_all || TOKEN_OPERATIONS.contains(&operation)
    }
}

/// The refusal of a function that has no key for an operation that needs one.
pub(crate) fn needs_key(refusal: Error) -> Error {
    let message = "Without a key, a function may only answer task tokens. For anything more, \
        start Dandori with --no-auth, or give the function a key as its AWS credentials.";
    Error { message: message.to_owned(), ..refusal }
}
