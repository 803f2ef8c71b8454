//! Decides whether a request gets in, and as whom.

use std::net::IpAddr;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use dandori_engine::access::Address;
use http::header::{AUTHORIZATION, COOKIE, HOST, LOCATION, ORIGIN, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};

use super::sigv4::Authorization;
use super::{Grant, Key, Principal, Proxy, is_loopback_name, same};
use crate::Settings;
use crate::error::{Error, forbidden};

/// The code of the refusal of a key that is not the server's.
pub(crate) const UNKNOWN_KEY: &str = "UnrecognizedClientException";
/// The code of the refusal of a request that names no key.
pub(crate) const NO_KEY: &str = "MissingAuthenticationTokenException";
const COOKIE_SECONDS: u32 = 30 * 86_400;
const HOW_TO_GET_IN: &str = "Use the AWS profile or the console link that `dandori serve` prints, or \
    send the file `key` of its data folder as a bearer token (DANDORI_KEY for the command line). \
    For tests, start the server with --no-auth.";

pub(crate) struct Guard {
    /// `None` lets everyone in.
    keys: Option<Vec<Holder>>,
    proxy: Option<Proxy>,
    /// Everyone if there are no keys, and otherwise a local function that answers a token.
    keyless: Arc<Principal>,
    hosts: Vec<String>,
    is_behind_proxy: bool,
    /// Whether browsers reach it over TLS.
    secure: bool,
}

/// A key, and who its user is.
pub(crate) struct Holder {
    key: Key,
    console_token: String,
    principal: Arc<Principal>,
}

impl Holder {
    pub fn new(name: &str, key: Key, grant: Grant) -> Self {
        let principal = Arc::new(Principal::new(Some(format!("key:{name}")), vec![grant]));
        Self { console_token: key.console_token(), key, principal }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.principal, &other.principal);
        self.key == other.key && ours.who == theirs.who && ours.grants == theirs.grants
    }
}

/// Who a request says it is from. A signature cannot be checked until the body has been read.
pub(crate) struct Claim<'a> {
    principal: Arc<Principal>,
    signed: Option<(&'a Key, Authorization<'a>)>,
}

impl Claim<'_> {
    pub fn verify(self, head: &Parts, body: &[u8]) -> Result<Arc<Principal>, Error> {
        if let Some((key, authorization)) = self.signed {
            let refuse =
                |why| Error::new(StatusCode::UNAUTHORIZED, "InvalidSignatureException", why);
            authorization.verify(key, head, body).map_err(refuse)?;
        }
        Ok(self.principal)
    }
}

impl Guard {
    pub fn new(keys: Option<Vec<Holder>>, proxy: Option<Proxy>, settings: &Settings) -> Self {
        let keyless = keys.as_ref().map(|_| "function".to_owned());
        Self {
            keys,
            proxy,
            keyless: Arc::new(Principal::new(keyless, vec![Grant::ADMIN])),
            hosts: settings.hosts.clone(),
            is_behind_proxy: settings.behind_proxy,
            secure: settings.tls.is_some() || settings.behind_proxy,
        }
    }

    /// Takes over from `earlier`: the keys that stay are not disturbed, and the others are revoked.
    pub fn succeed(&mut self, earlier: &Self) {
        for old in earlier.keys.iter().flatten() {
            match self.keys.iter_mut().flatten().find(|new| new.is_same_as(old)) {
                Some(new) => new.principal = old.principal.clone(),
                None => old.principal.revoked.cancel(),
            }
        }
    }

    pub fn has_keys(&self) -> bool {
        self.keys.is_some()
    }

    /// Whoever knows the secret address of the endpoint for functions.
    pub fn function(&self) -> Arc<Principal> {
        self.keyless.clone()
    }

    /// A proxy adds its client to the end of `X-Forwarded-For`. Whatever comes before is hearsay.
    pub fn address(&self, peer: IpAddr, head: &Parts) -> Address {
        let forwarded = || {
            let list = head.headers.get_all("x-forwarded-for").iter().next_back()?;
            list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
        };
        let has_proxy = self.is_behind_proxy || self.proxy.is_some();
        Address { peer, forwarded_for: has_proxy.then(forwarded).flatten() }
    }

    /// Keeps other sites' pages out: by `Host` if they point a name of theirs at this server, and
    /// by `Origin` and `Sec-Fetch-Site` if they use ours.
    pub fn check_site(&self, head: &Parts) -> Result<(), Error> {
        let host = header(head, HOST).unwrap_or_default();
        if !self.knows(without_port(host)) {
            let name = without_port(host);
            return Err(forbidden(format!(
                "the Host '{name}' is not known: allow it with --host or [server] hosts"
            )));
        }
        let ours = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(host))
        };
        let foreign_origin = header(head, ORIGIN).is_some_and(|origin| !ours(origin));
        let foreign_page =
            matches!(header(head, "sec-fetch-site"), Some("cross-site" | "same-site"));
        let followed_link =
            || head.method == Method::GET && header(head, "sec-fetch-dest") == Some("document");
        if foreign_origin || (foreign_page && !followed_link()) {
            return Err(forbidden("requests from another site's pages (Origin) are refused"));
        }
        Ok(())
    }

    /// An address is safe, since nobody else's page can be served from it.
    fn knows(&self, name: &str) -> bool {
        let known = |name: &str| {
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || is_loopback_name(name)
                || self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
        };
        // AWS's clients add `sync-` for two operations. Before a name of ours that makes another
        // domain, which anyone might own, so only a local one passes unlisted.
        known(name) || name.strip_prefix("sync-").is_some_and(is_loopback_name)
    }

    /// Finds the key that a signature, a bearer token or the console's cookie names, or the person
    /// that the proxy does.
    pub fn identify<'a>(&'a self, head: &'a Parts) -> Result<Claim<'a>, Error> {
        let unsigned =
            |principal: &Arc<Principal>| Claim { principal: principal.clone(), signed: None };
        let Some(keys) = &self.keys else { return Ok(unsigned(&self.keyless)) };
        let authorization = header(head, AUTHORIZATION).unwrap_or_default();
        if let Some(signed) = Authorization::parse(authorization) {
            let holder = keys.iter().find(|holder| holder.key.id() == signed.key_id);
            let Holder { key, principal, .. } = holder.ok_or_else(unknown_key)?;
            return Ok(Claim { principal: principal.clone(), signed: Some((key, signed)) });
        }
        let bearer = authorization.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("bearer"));
        let holder = match bearer {
            Some((_, token)) => keys.iter().find(|it| same(it.key.secret(), token.trim())),
            None => cookies(head).find_map(|value| self.console_holder(value)),
        };
        // A proxy may pass on a bearer token of its own, and a person outranks a cookie left behind.
        let person = self.proxy.as_ref().and_then(|proxy| proxy.person(&head.headers));
        match (holder, person) {
            (Some(holder), _) if bearer.is_some() => Ok(unsigned(&holder.principal)),
            (_, Some(Ok(person))) => Ok(unsigned(&person)),
            (Some(holder), _) => Ok(unsigned(&holder.principal)),
            (None, Some(Err(why))) => Err(Error::new(StatusCode::UNAUTHORIZED, UNKNOWN_KEY, why)),
            (None, None) if bearer.is_some() => Err(unknown_key()),
            (None, None) => Err(unauthorized(NO_KEY, "This server needs a key.")),
        }
    }

    /// Answers the console's link, `/?key=…`, with a cookie, and moves on so that the address bar
    /// does not keep the key.
    pub fn sign_in(&self, head: &Parts) -> Option<Result<Response, Error>> {
        let query = head.uri.query().filter(|_| head.uri.path() == "/" && self.has_keys())?;
        let (key, rest): (Vec<_>, Vec<_>) = query.split('&').partition(|it| it.starts_with("key="));
        let given = key.first()?.strip_prefix("key=")?;
        let given = percent_encoding::percent_decode_str(given).decode_utf8_lossy();
        let by_secret = || self.keys.iter().flatten().find(|it| same(it.key.secret(), &given));
        let Some(holder) = self.console_holder(&given).or_else(by_secret) else {
            return Some(Err(unknown_key()));
        };
        let next = if rest.is_empty() { "/".to_owned() } else { format!("/?{}", rest.join("&")) };
        let secure = if self.secure { "; Secure" } else { "" };
        let cookie = format!("{}; Max-Age={COOKIE_SECONDS}{secure}", holder.console_token);
        Some(Ok(set_cookie(&head.headers, &cookie, &next)))
    }

    fn console_holder(&self, token: &str) -> Option<&Holder> {
        self.keys.iter().flatten().find(|holder| same(&holder.console_token, token))
    }
}

/// Signs a browser out.
pub(crate) fn drop_cookie(headers: &HeaderMap) -> Response {
    set_cookie(headers, "; Max-Age=0", "/")
}

fn set_cookie(headers: &HeaderMap, value: &str, next: &str) -> Response {
    // Browsers share a host's cookies between its ports, so each server has a name of its own.
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let port = host[without_port(host).len()..].get(1..).and_then(|port| port.parse::<u16>().ok());
    let cookie = format!("dandori{}={value}; Path=/; HttpOnly; SameSite=Lax", port.unwrap_or(0));
    (StatusCode::SEE_OTHER, [(LOCATION, next), (SET_COOKIE, &cookie)]).into_response()
}

/// A header that is not text reads as empty, which no check accepts.
fn header(head: &Parts, name: impl http::header::AsHeaderName) -> Option<&str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(name, _)| name)
}

fn cookies(head: &Parts) -> impl Iterator<Item = &str> {
    let pairs = header(head, COOKIE).unwrap_or_default().split(';');
    pairs.filter_map(|cookie| Some(cookie.split_once('=')?.1))
}

fn unknown_key() -> Error {
    unauthorized(UNKNOWN_KEY, "This is not one of the server's keys.")
}

fn unauthorized(code: &'static str, problem: &str) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, code, format!("{problem} {HOW_TO_GET_IN}"))
}

#[cfg(test)]
mod tests {
    use http::Request;

    use super::*;

    fn key() -> Key {
        Key::new("0123456789abcdefghij").unwrap()
    }

    fn guard() -> Guard {
        let mut settings = Settings::default();
        settings.hosts.push("flows.test".to_owned());
        Guard::new(Some(vec![Holder::new("test", key(), Grant::ADMIN)]), None, &settings)
    }

    fn head(uri: &str, headers: &[(&str, &str)]) -> Parts {
        let request = headers.iter().fold(Request::post(uri), |it, (k, v)| it.header(*k, *v));
        request.body(()).unwrap().into_parts().0
    }

    #[test]
    fn only_our_own_names_and_pages_get_in() {
        for (host, origin, allowed) in [
            ("127.0.0.1:8083", None, true),
            ("[::1]:8083", None, true),
            ("[::1]", None, true),
            ("sync-localhost:8083", None, true),
            ("FLOWS.test", Some("https://flows.test"), true),
            ("sync-flows.test", None, false),
            ("localhost.other.test", None, false),
            ("", None, false),
            ("localhost:8083", Some("http://localhost:3000"), false),
            ("localhost:8083", Some("null"), false),
        ] {
            let headers: Vec<_> =
                [("host", host)].into_iter().chain(origin.map(|it| ("origin", it))).collect();
            assert_eq!(guard().check_site(&head("/", &headers)).is_ok(), allowed, "{headers:?}");
        }
    }

    #[test]
    fn a_signature_covers_the_path_the_operation_and_the_body() {
        let path = "/api/v1/a%2Fb:c?x=1+2&a=%C3%A9";
        let mut signed = head(path, &[("host", "localhost:1"), ("x-amz-target", "A")]);
        let url = format!("http://localhost:1{path}");
        signed.headers.extend(key().sign(&Method::POST, &url, &signed.headers, b"{}").unwrap());
        let guard = guard();
        let passes =
            |head: &Parts, body: &[u8]| guard.identify(head).unwrap().verify(head, body).is_ok();
        assert!(passes(&signed, b"{}"));
        assert!(!passes(&signed, b"[]"));
        let mut moved = signed.clone();
        moved.uri = "/api/v1/other".parse().unwrap();
        assert!(!passes(&moved, b"{}"));
        signed.headers.insert("x-amz-target", "B".parse().unwrap());
        assert!(!passes(&signed, b"{}"));
    }
}
