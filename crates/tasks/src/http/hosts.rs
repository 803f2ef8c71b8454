//! The hosts that a connection may be used for.

use url::{Origin, Url};

/// A list of origins, each perhaps standing for its subdomains instead.
#[derive(Clone, Debug)]
pub(super) struct Hosts(Vec<Url>);

impl Hosts {
    pub fn parse(entries: &[String]) -> Result<Self, String> {
        if entries.is_empty() {
            return Err("`hosts` must name at least one host, unless there is a `url`".to_owned());
        }
        entries.iter().map(|entry| parse(entry)).collect::<Result<_, _>>().map(Self)
    }

    /// Scheme and port count too, so credentials go neither in the clear nor to another service.
    pub fn allow(&self, url: &Url) -> bool {
        self.0.iter().any(|entry| {
            let is_host = match entry.domain().and_then(|domain| domain.strip_prefix('*')) {
                Some(parent) => url.domain().is_some_and(|domain| domain.ends_with(parent)),
                None => entry.host() == url.host(),
            };
            is_host
                && entry.scheme() == url.scheme()
                && entry.port_or_known_default() == url.port_or_known_default()
        })
    }
}

fn parse(entry: &str) -> Result<Url, String> {
    let scheme = if entry.contains("://") { "" } else { "https://" };
    let is_origin = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        matches!(url.origin(), Origin::Tuple(scheme, ..) if scheme.starts_with("http"))
            && !host.strip_prefix("*.").unwrap_or(host).contains('*')
            && url[url::Position::BeforePath..] == *"/"
            && url.username().is_empty()
    };
    Url::parse(&format!("{scheme}{entry}")).ok().filter(is_origin).ok_or_else(|| {
        format!(
            "{entry:?} in `hosts` must look like api.example.com, *.example.com or http://localhost:9000"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_origins_are_allowed() {
        let entries = ["API.example.com", "*.corp.test:8443", "http://127.0.0.1:9000"];
        let hosts = Hosts::parse(&entries.map(String::from)).unwrap();
        for (url, allowed) in [
            ("https://api.example.com:443/v1?x", true),
            ("https://a.b.corp.test:8443/", true),
            ("http://127.0.0.1:9000/", true),
            ("http://api.example.com/", false),
            ("https://api.example.com:444/", false),
            ("https://api.example.com.other.test/", false),
            ("https://api.example.com@other.test/", false),
            ("https://notcorp.test:8443/", false),
            ("http://127.0.0.1:9001/", false),
        ] {
            assert_eq!(hosts.allow(&url.parse().unwrap()), allowed, "{url}");
        }
    }

    #[test]
    fn an_entry_that_would_not_mean_what_it_says_is_refused() {
        for entry in ["*", "*example.com", "example.com/v1", "ftp://example.com", "a@b", ""] {
            assert!(Hosts::parse(&[entry.to_owned()]).is_err(), "{entry}");
        }
    }
}
