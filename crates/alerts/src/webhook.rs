//! Posts events to a URL, which is a secret.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::anyhow;
use dandori_tasks::Secret;
use dandori_tasks::http::{describe, header};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::wording;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that a receiver's `Retry-After` is obeyed.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Made on first use, since reading the system's certificates would slow the server's start.
static CLIENT: OnceCell<Client> = OnceCell::const_new();

#[derive(PartialEq)]
pub(crate) struct Webhook {
    url: Url,
    headers: HeaderMap,
}

/// A receiver's refusal. Its body is not kept, since that may repeat the URL.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub retry_after: Option<Duration>,
}

impl Webhook {
    pub fn new(url: Url, secrets: &BTreeMap<String, Secret>) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        for (name, secret) in secrets {
            let (name, mut value) = header(name, &secret.reveal()?)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self { url, headers })
    }

    /// Posts the event with a sentence and a link to the console at the URL `console`.
    pub async fn send(&self, mut event: Value, console: &str) -> anyhow::Result<()> {
        let (text, link) = wording::message(&event, console);
        event["text"] = text.clone().into();
        event["link"] = link.into();
        let mut response = self.post(&event).await?;
        // An event that the receiver will never take would hold up all those behind it.
        if [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE].contains(&response.status()) {
            response = self.post(&json!({"text": text})).await?;
        }
        if response.status().is_success() { Ok(()) } else { Err(Refusal::of(&response).into()) }
    }

    async fn post(&self, body: &Value) -> anyhow::Result<Response> {
        let posted = async {
            let client = CLIENT.get_or_try_init(|| async { client() }).await?;
            client.post(self.url.clone()).headers(self.headers.clone()).json(body).send().await
        };
        posted.await.map_err(|error| anyhow!(describe(error)))
    }
}

/// A redirect may turn a POST into a GET, which would succeed and deliver nothing.
fn client() -> reqwest::Result<Client> {
    Client::builder()
        .redirect(Policy::none())
        .timeout(TIMEOUT)
        .user_agent(concat!("dandori/", env!("CARGO_PKG_VERSION")))
        .build()
}

impl fmt::Debug for Webhook {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

impl Refusal {
    fn of(response: &Response) -> Self {
        let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
        let pause = seconds.and_then(|it| it.parse().ok()).map(Duration::from_secs);
        Self { status: response.status(), retry_after: pause.map(|it| it.min(LONGEST_PAUSE)) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the webhook answered {}", self.status)
    }
}

impl std::error::Error for Refusal {}
