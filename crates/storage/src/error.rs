use std::fmt::Display;
use std::io;

use crate::refusal::Refusal;

/// The result of using a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store, or a file in it, could not be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The file or folder is not there.
    #[error("{location} does not exist")]
    NotFound { location: String },
    /// The bucket, or the folder that stands for it, is not there.
    #[error("{location} does not exist: {reason}")]
    NoBucket { location: String, reason: String },
    /// A manifest names a data file that is not there.
    #[error("the report's file {location} is missing; it may have expired")]
    MissingFile { location: String },
    /// The object no longer has the ETag that it was pinned to.
    #[error("{location} has changed while it was being read")]
    Changed { location: String },
    /// The service answered with an error.
    #[error("cannot access {location}: {refusal}")]
    Refused { location: String, refusal: Box<Refusal> },
    /// The file system or the network failed.
    #[error("cannot access {location}: {reason}")]
    Access { location: String, reason: String },
    /// A file is not what its manifest or its format says.
    #[error("{location} is damaged: {reason}")]
    Damaged { location: String, reason: String },
    /// The location is malformed, or holds nothing that can be used.
    #[error("cannot use {location}: {reason}")]
    Unusable { location: String, reason: String },
    /// The standard chain gave no credentials.
    #[error("no AWS credentials: {0}")]
    Credentials(String),
    /// STS will not give out a role's credentials.
    #[error("The role {role} cannot be assumed: {refusal}")]
    Role { role: String, refusal: Box<Refusal> },
    /// The settings do not let this service be called.
    #[error(
        "Calls to {service} are not allowed. Pass --aws, or set allow = [\"{service}\"] under [aws] \
         in dandori.toml, or give the service an endpoint under [aws.endpoints] or in {variable}."
    )]
    NotAllowed { service: String, variable: String },
    /// AWS is out of reach by design: see [`Stores::offline`](crate::Stores::offline).
    #[error("this command never calls AWS: it reaches only the folders under [buckets]")]
    Offline,
}

impl Error {
    /// Whether the cause is that something does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound { .. } | Self::NoBucket { .. } | Self::MissingFile { .. })
    }

    /// Whether the cause is that AWS may not be called.
    pub fn is_offline(&self) -> bool {
        matches!(self, Self::Offline | Self::NotAllowed { .. })
    }

    /// The status with which the service refused, if that is the cause.
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { refusal, .. } = self { Some(refusal.status) } else { None }
    }

    /// A failure of the file system, which may be that `location` is not there.
    pub fn io(location: impl Display, error: io::Error) -> Self {
        if is_absent(&error) {
            return Self::NotFound { location: location.to_string() };
        }
        Self::access(location, error)
    }

    /// An [`Error::Access`].
    pub fn access(location: impl Display, reason: impl Display) -> Self {
        Self::Access { location: location.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::Damaged`].
    pub fn damaged(location: impl Display, reason: impl Display) -> Self {
        Self::Damaged { location: location.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::Unusable`].
    pub fn unusable(location: impl Display, reason: impl Display) -> Self {
        Self::Unusable { location: location.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn refused(location: impl Display, refusal: Refusal) -> Self {
        Self::Refused { location: location.to_string(), refusal: Box::new(refusal) }
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// An error and its causes on one line. HTTP and credential errors say little without them.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
