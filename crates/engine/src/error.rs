//! Why the engine did not do what it was asked.

use dandori_asl::Failure;

/// A request that was refused, or a fault of ours. A workflow's own failure is neither.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was changed. `message` is AWS's wording.
    #[error("{message}")]
    Refused { code: Code, message: String },
    /// The store failed or the engine has stopped. A write may or may not have happened.
    #[error("{0}")]
    Fault(String),
}

/// The result of a request to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Why a request was refused, by AWS's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($(#[$doc])* $name,)*
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub fn parse(name: &str) -> Option<Self> {
                [$(Self::$name),*].into_iter().find(|code| code.as_str() == name)
            }
        }
    };
}

codes! {
    AccessDeniedException,
    ActivityAlreadyExists,
    ActivityDoesNotExist,
    ConflictException,
    /// Dandori's own: something that the request needs is stored, but cannot be read.
    DamagedRecord,
    ExecutionAlreadyExists,
    ExecutionDoesNotExist,
    ExecutionNotRedrivable,
    InvalidArn,
    InvalidDefinition,
    InvalidEncryptionConfiguration,
    InvalidExecutionInput,
    InvalidLoggingConfiguration,
    InvalidName,
    InvalidOutput,
    InvalidToken,
    MissingRequiredParameter,
    ResourceNotFound,
    SerializationException,
    ServiceQuotaExceededException,
    ServiceUnavailable,
    StateMachineAlreadyExists,
    StateMachineDeleting,
    StateMachineDoesNotExist,
    StateMachineTypeNotSupported,
    TaskTimedOut,
    ThrottlingException,
    TooManyTags,
    UnknownOperationException,
    ValidationException,
}

impl Error {
    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::Refused { code, message: message.into() }
    }

    /// A stored record cannot be read. That harms only what needs the record, so it is no fault.
    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::refused(Code::DamagedRecord, format!("a stored record cannot be read: {cause}"))
    }

    pub(crate) fn no_execution(arn: &str) -> Self {
        Self::refused(Code::ExecutionDoesNotExist, format!("Execution Does Not Exist: '{arn}'"))
    }

    pub(crate) fn not_redrivable(reason: &str) -> Self {
        Self::refused(Code::ExecutionNotRedrivable, format!("Execution Not Redrivable: '{reason}'"))
    }

    /// The refusal of a task token or a page's token that was not given out here.
    pub fn invalid_token() -> Self {
        Self::refused(Code::InvalidToken, "Invalid Token: 'Invalid token'")
    }

    /// The refusal of what only the other type of machine can do.
    pub fn wrong_type() -> Self {
        let message = "This operation is not supported by this type of state machine";
        Self::refused(Code::StateMachineTypeNotSupported, message)
    }
}

/// Parts a fault, which ends all the work in hand, from a refusal, which concerns one piece of it.
pub(crate) fn unless_fault<T>(result: Result<T>) -> Result<Result<T>> {
    if let Err(fault @ Error::Fault(_)) = result { Err(fault) } else { Ok(result) }
}

impl From<dandori_store::Error> for Error {
    fn from(error: dandori_store::Error) -> Self {
        match error {
            dandori_store::Error::Damaged(cause) => Self::damaged(cause),
            error => Self::Fault(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Fault(error.to_string())
    }
}

/// What a state or an execution fails with after a panic of ours.
pub(crate) fn internal_failure() -> Failure {
    Failure::new("States.Runtime", "Dandori met an internal error; its log has the details.")
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::refused(Code::ValidationException, message)
}

pub(crate) fn no_resource(arn: &str) -> Error {
    Error::refused(Code::ResourceNotFound, format!("Resource not found: '{arn}'"))
}
