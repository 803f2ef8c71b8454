//! What a route of the console answers with.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use dandori_catalog::questions;
use dandori_console::Page;
use dandori_engine::Code;

use crate::error::Denial;
use crate::rest;

const NAME_RULE: &str = "A name has 1 to 80 characters, with no spaces and none of \
                         < > { } [ ] ? * \" # % \\ ^ | ~ ` $ & , ; : /";

/// A page, a redirection, or the reason for neither.
pub(super) type Reply = Result<Response, Problem>;

/// The page gets its frame on the way out, where it is known who is signed in.
pub(super) fn show(page: Page) -> Reply {
    Ok(Extension(page).into_response())
}

/// Elements that the script puts in place of the page's own with the same ids.
pub(super) fn part(elements: maud::Markup) -> Reply {
    Ok(Html(elements.into_string()).into_response())
}

/// The answer to a form that was accepted.
pub(super) fn go_to(address: &str) -> Reply {
    Ok(Redirect::to(address).into_response())
}

/// The same, with a sentence that the page at `address` shows once.
pub(super) fn done(address: &str, message: &str) -> Reply {
    show(dandori_console::confirmation(message, address))
}

/// Runs work that a large definition or history could make slow, off the threads that serve requests.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

/// REST's refusal, as a page.
pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Answers with the page that `frame` puts around the message, such as one that keeps its tabs.
    pub fn within(self, frame: impl FnOnce(&str) -> Page) -> Response {
        let page = Extension(frame(self.message()));
        (self.status, Denial::of(self.status, &self.message), page).into_response()
    }
}

impl From<rest::Error> for Problem {
    fn from(error: rest::Error) -> Self {
        Self::new(error.status, error.message)
    }
}

impl From<dandori_engine::Error> for Problem {
    fn from(error: dandori_engine::Error) -> Self {
        let is_name =
            matches!(error, dandori_engine::Error::Refused { code: Code::InvalidName, .. });
        let mut problem = Self::from(rest::Error::from(error));
        if is_name {
            // AWS's wording, which the API keeps, does not give the rule.
            problem.message = format!("{}. {NAME_RULE}", problem.message);
        }
        problem
    }
}

impl From<questions::Error> for Problem {
    fn from(error: questions::Error) -> Self {
        rest::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_server_error() => "Something went wrong on the server",
            _ => "That cannot be done",
        };
        self.within(|message| dandori_console::notice(title, message))
    }
}
