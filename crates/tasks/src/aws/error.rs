//! What can go wrong with a call.

use dandori_asl::Failure;
pub use dandori_storage::aws::Refusal;

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(Box<Refusal>),
    /// No answer came, or none that could be read. The request may have taken effect.
    #[error("{0}")]
    Client(String),
    #[error("{0}")]
    Parameters(String),
    #[error("{0}")]
    NotAllowed(String),
    /// AWS would make the call, and Dandori cannot. No catcher may take that for the service's no.
    #[error("{0}")]
    Unsupported(String),
    #[error("the response is over the payload limit")]
    TooLarge,
    /// An integration's own verdict on a response.
    #[error("{}", .0.cause.as_deref().or(.0.error.as_deref()).unwrap_or_default())]
    Failed(Failure),
}

impl Error {
    /// An error response made here, on behalf of a service.
    pub fn refused(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self::Refused(Box::new(Refusal::new(status, code, message)))
    }

    pub fn precondition_failed() -> Self {
        let message = "At least one of the pre-conditions you specified did not hold";
        Self::refused(412, "PreconditionFailed", message)
    }

    /// A failure to send or receive, with its innermost reason. URLs stay out: they can hold tokens.
    pub fn transport(error: reqwest::Error) -> Self {
        let host = error.url().map(|url| format!("{}: ", url.authority())).unwrap_or_default();
        let error = error.without_url();
        Self::Client(format!("Unable to execute HTTP request: {host}{}", root_cause(&error)))
    }

    /// Whether the same request might succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.is_transient(),
            other => matches!(other, Self::Client(_)),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Client(error.to_string())
    }
}

/// A folder's failures are put in S3's words too.
impl From<dandori_storage::Error> for Error {
    fn from(error: dandori_storage::Error) -> Self {
        use dandori_storage::Error as Storage;

        match error {
            Storage::Refused { refusal, .. } => Self::Refused(refusal),
            Storage::NotFound { .. } => {
                Self::refused(404, "NoSuchKey", "The specified key does not exist.")
            }
            Storage::NoBucket { reason, .. } => {
                let message = format!("The specified bucket does not exist: {reason}");
                Self::refused(404, "NoSuchBucket", message)
            }
            Storage::Changed { .. } => Self::precondition_failed(),
            Storage::Unusable { .. } => {
                Self::refused(403, "AccessDenied", format!("Access Denied: {error}"))
            }
            Storage::NotAllowed { .. } | Storage::Offline => Self::NotAllowed(error.to_string()),
            Storage::Role { .. } => {
                Self::Failed(Failure::new("States.TaskFailed", error.to_string()))
            }
            Storage::Credentials(_) => {
                Self::Client(format!("Unable to load AWS credentials: {error}"))
            }
            Storage::Access { .. } | Storage::Damaged { .. } | Storage::MissingFile { .. } => {
                Self::Client(error.to_string())
            }
        }
    }
}

/// The last error of a chain, which is the one that says what happened.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
