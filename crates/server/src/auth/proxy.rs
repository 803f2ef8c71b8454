//! People who have signed in at an authenticating proxy, which names them in headers.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use dandori_engine::access::AccessScope;
use http::HeaderMap;
use http::header::AUTHORIZATION;

use super::{Grant, Key, KeyError, Principal, same};
use crate::settings::SignIn;

const SECRET_HEADER: &str = "x-dandori-proxy-secret";
/// The group that everyone who has signed in is in.
const EVERYONE: &str = "*";
const MAX_USER_BYTES: usize = 256;

pub(crate) struct Proxy {
    secret: Key,
    settings: SignIn,
}

impl Proxy {
    pub fn read(settings: &SignIn) -> Result<Self, KeyError> {
        Ok(Self { secret: Key::read_or_create(&settings.secret_file)?, settings: settings.clone() })
    }

    /// The person that a request names, if it names one, or why it is not believed.
    pub fn person(&self, headers: &HeaderMap) -> Option<Result<Arc<Principal>, String>> {
        let name = &self.settings.user_header;
        let mut users = headers.get_all(name).iter();
        let user = String::from_utf8_lossy(users.next()?.as_bytes());
        if !self.has_proved_itself(headers) {
            return Some(Err(format!("{name} counts only with the proxy's secret.")));
        }
        // A second value would be the client's own, which the proxy should have replaced.
        if users.next().is_some() || user.trim().is_empty() || user.len() > MAX_USER_BYTES {
            return Some(Err(format!("{name} must name exactly one user.")));
        }
        let person = Principal::new(Some(format!("user:{}", user.trim())), self.grants(headers));
        let sign_out_url = Some(self.settings.sign_out_url.clone());
        Some(Ok(Arc::new(Principal { sign_out_url, ..person })))
    }

    /// oauth2-proxy can send a secret only as the password of Basic authentication.
    fn has_proved_itself(&self, headers: &HeaderMap) -> bool {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let password = || {
            let encoded = text(AUTHORIZATION.as_str())?.strip_prefix("Basic ")?;
            let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
            Some(pair.rsplit_once(':')?.1.to_owned())
        };
        let given = text(SECRET_HEADER).map(str::to_owned).or_else(password);
        given.is_some_and(|given| same(self.secret.secret(), &given))
    }

    fn grants(&self, headers: &HeaderMap) -> Vec<Grant> {
        let lists = headers.get_all(&self.settings.groups_header).iter();
        let lists = lists.filter_map(|list| str::from_utf8(list.as_bytes()).ok());
        let theirs = Vec::from_iter(lists.flat_map(|list| list.split(',')).map(str::trim));
        let mut grants = Vec::new();
        for group in &self.settings.groups {
            if group.name == EVERYONE || theirs.contains(&group.name.as_str()) {
                let scope = AccessScope { machines: group.machines.clone(), ..Default::default() };
                grants.push(Grant { role: group.role, scope });
            }
        }
        grants
    }
}
