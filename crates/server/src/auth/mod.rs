//! Who may call, and what they may do.
//!
//! `guard` finds out who a request is from: a key, or a person that a proxy vouches for. `rules` says
//! which right the request needs, `principal` which roles have it, and `gate` puts these together.

mod gate;
mod guard;
mod key;
mod metrics;
mod principal;
mod proxy;
mod rules;
mod sigv4;

use std::net::IpAddr;

use subtle::ConstantTimeEq;

pub(crate) use self::gate::{OnlyRead, Visit};
pub(crate) use self::guard::{Guard, Holder, NO_KEY, UNKNOWN_KEY, drop_cookie};
pub use self::key::{KEY_FILE, Key, KeyError};
pub(crate) use self::metrics::metrics_within;
pub use self::principal::Principal;
pub(crate) use self::proxy::Proxy;
pub(crate) use self::rules::Rule;
pub use crate::roles::{Grant, Right, Role};

/// Compares secrets in a time that tells nothing about them.
pub(crate) fn same(ours: &str, theirs: &str) -> bool {
    ours.as_bytes().ct_eq(theirs.as_bytes()).into()
}

/// Whether a host name, without its port, can only mean this machine.
pub fn is_loopback_name(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback())
        || host == "localhost"
        || host.ends_with(".localhost")
}
