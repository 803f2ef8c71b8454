//! One connection: its credentials, and a client that cannot leave its hosts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use dandori_asl::Failure;
use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, Response};
use tokio::sync::OnceCell;
use url::Url;

use super::hosts::Hosts;
use super::oauth::Oauth;
use super::request::{Additions, header};
use super::{Auth, ConnectionConfig, socket_failure};
use crate::{Mask, Secret};

const MAX_REDIRECTS: usize = 5;

pub(super) struct Connection {
    pub hosts: Hosts,
    /// Takes the place of each task's `ApiEndpoint`.
    pub url: Option<Url>,
    pub additions: Additions,
    mask: Mask,
    timeout: Duration,
    oauth: Option<Oauth>,
    /// Made on first use, since reading the system's certificates would slow every start.
    client: OnceCell<Client>,
}

impl Connection {
    pub fn new(config: &ConnectionConfig) -> Result<Self, String> {
        let mut headers = reveal(&config.headers)?;
        let (mut oauth, mut mask) = (None, Mask::default());
        for (name, setting) in config.headers.iter().chain(&config.query).chain(&config.body) {
            mask.add_addition(name, setting);
        }
        let url = config.url.as_ref().map(Secret::reveal_url).transpose()?;
        let mut hosts = config.hosts.clone();
        if let Some(url) = &url {
            mask.add_credential(url.as_str());
            hosts.push(url.origin().ascii_serialization());
        }
        match &config.auth {
            None => {}
            Some(Auth::Basic { username, password }) => {
                let password = password.reveal()?;
                let pair = BASE64_STANDARD.encode(format!("{}:{password}", username.reveal()?));
                mask.add_credential(&password);
                mask.add_credential(&pair);
                headers.push((AUTHORIZATION.to_string(), format!("Basic {pair}")));
            }
            Some(Auth::ApiKey { header, value }) => {
                let value = value.reveal()?;
                mask.add_credential(&value);
                headers.push((header.clone(), value));
            }
            Some(Auth::Oauth { token_url, client_id, client_secret, parameters }) => {
                let client_secret = client_secret.reveal()?;
                mask.add_credential(&client_secret);
                oauth = Some(Oauth {
                    token_url: token_url.clone(),
                    client_id: client_id.reveal()?,
                    client_secret,
                    parameters: parameters.clone(),
                    current: None.into(),
                });
            }
        }
        let headers = headers.iter().map(|(name, value)| header(name, value));
        let mut headers = headers.collect::<Result<http::HeaderMap, _>>()?;
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self {
            hosts: Hosts::parse(&hosts)?,
            url,
            mask,
            additions: Additions {
                headers,
                query: reveal(&config.query)?,
                body: reveal(&config.body)?,
            },
            timeout: config.timeout,
            oauth,
            client: OnceCell::new(),
        })
    }

    /// What must not show in a response.
    pub fn mask(&self) -> Cow<'_, Mask> {
        Cow::Borrowed(&self.mask)
    }

    /// Sends `request`, and sends it again only if its OAuth token was turned down. The tokens that
    /// it sends are added to `mask`.
    pub async fn send(
        &self,
        mut request: Request,
        mask: &mut Cow<'_, Mask>,
    ) -> Result<Response, Failure> {
        let client = self.client.get_or_try_init(|| async { self.client() }).await;
        let client = client.map_err(socket_failure)?;
        let Some(oauth) = &self.oauth else {
            return client.execute(request).await.map_err(socket_failure);
        };
        let mut hide = |token: &HeaderValue| {
            let token = token.to_str().unwrap_or_default();
            mask.to_mut().add_credential(token.trim_start_matches("Bearer "));
        };
        let token = oauth.authorization(client, None).await?;
        hide(&token);
        let spare = request.try_clone();
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let (url, response) = (request.url().clone(), client.execute(request).await);
        let response = response.map_err(socket_failure)?;
        // After a redirect, the first request may well have been carried out.
        let is_rejected = response.status() == StatusCode::UNAUTHORIZED && *response.url() == url;
        let Some(mut request) = spare.filter(|_| is_rejected) else { return Ok(response) };
        let token = oauth.authorization(client, Some(&token)).await?;
        hide(&token);
        request.headers_mut().insert(AUTHORIZATION, token);
        client.execute(request).await.map_err(socket_failure)
    }

    fn client(&self) -> reqwest::Result<Client> {
        let hosts = self.hosts.clone();
        let redirects = Policy::custom(move |attempt| {
            if !hosts.allow(attempt.url()) {
                let origin = attempt.url().origin().ascii_serialization();
                attempt.error(format!("{origin} is not among the connection's hosts"))
            } else if attempt.previous().len() > MAX_REDIRECTS {
                attempt.error(format!("more than {MAX_REDIRECTS} redirects"))
            } else {
                attempt.follow()
            }
        });
        Client::builder()
            .redirect(redirects)
            .referer(false)
            .timeout(self.timeout)
            .user_agent(concat!("dandori/", env!("CARGO_PKG_VERSION")))
            .build()
    }
}

fn reveal(secrets: &BTreeMap<String, Secret>) -> Result<Vec<(String, String)>, String> {
    secrets.iter().map(|(name, secret)| Ok((name.clone(), secret.reveal()?))).collect()
}
