//! The rights that a caller may have, and the roles that give them.

use dandori_engine::access::AccessScope;
use serde::Deserialize;

/// What a route or an operation asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Only that it got in.
    Anyone,
    Read,
    /// Start, stop and redrive executions, and tend the catalog.
    Operate,
    /// Answer task tokens.
    Answer,
    /// Take tasks.
    Work,
    /// Deploy, read the audit trail, and all else.
    Administer,
}

/// A set of rights that a key or a group is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Admin,
    Operator,
    Worker,
    #[default]
    ReadOnly,
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Admin, Self::Operator, Self::Worker, Self::ReadOnly];

    pub(crate) fn has(self, right: Right) -> bool {
        match self {
            Self::Admin => true,
            Self::Operator => {
                matches!(right, Right::Anyone | Right::Read | Right::Operate | Right::Answer)
            }
            Self::Worker => matches!(right, Right::Anyone | Right::Work | Right::Answer),
            Self::ReadOnly => matches!(right, Right::Anyone | Right::Read),
        }
    }

    /// As the configuration spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Operator => "operator",
            Self::Worker => "worker",
            Self::ReadOnly => "read-only",
        }
    }
}

/// A role, and where it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub role: Role,
    pub scope: AccessScope,
}

impl Grant {
    pub(crate) const ADMIN: Self = Self { role: Role::Admin, scope: AccessScope::EVERYTHING };
}
