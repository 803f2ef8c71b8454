//! Calls a running server, finding its address and key without being told.
//!
//! Requests are signed, so the key itself never reaches whatever listens at that address.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context as _, bail};
use dandori_server::auth::{self, Key};
use reqwest::header::{CONNECTION, HeaderValue, UPGRADE};
use reqwest::{Method, Request, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::context::{Context, printable};

/// The file in the data folder where a running server leaves its address.
pub const URL_FILE: &str = "server.url";
const DEFAULT_URL: &str = "http://127.0.0.1:8083";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A server's answer to a request that it would not carry out.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{}", .message.lines().map(printable).collect::<Vec<_>>().join("\n"))]
pub struct Refusal {
    /// An AWS error name, such as `ExecutionDoesNotExist`.
    #[serde(alias = "__type")]
    pub code: String,
    pub message: String,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: Option<Key>,
}

impl Client {
    /// A client of `--server`, or else of the server that runs on the data folder. The key is
    /// `DANDORI_KEY`, or else the one that a server takes from variables, or else the data folder's.
    pub fn new(context: &Context) -> anyhow::Result<Self> {
        let data = context.data_dir()?;
        let url = context.server.clone();
        let url = url.or_else(|| std::fs::read_to_string(data.join(URL_FILE)).ok());
        let url = url.as_deref().unwrap_or(DEFAULT_URL).trim();
        let url = match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => bail!("the server's address must look like {DEFAULT_URL}, not {url}"),
        };
        let key = match std::env::var("DANDORI_KEY") {
            Ok(secret) => Some(Key::new(&secret).context("DANDORI_KEY is not a key")?),
            Err(_) => Key::from_variables()?.or_else(|| Key::read(&data.join(auth::KEY_FILE)).ok()),
        };
        let mut http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            // Reading the system's certificates takes longer than most calls.
            .tls_built_in_root_certs(url.scheme() == "https");
        if url.host_str().is_some_and(auth::is_loopback_name) {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build()?, url, key })
    }

    /// `GET /api/v1/PATH?QUERY`. The segments of `path` are escaped here.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(self.query(path, query)?).await
    }

    /// The same request, with its answer copied to `out` as it arrives.
    pub async fn download(
        &self,
        path: &[&str],
        query: &impl Serialize,
        mut out: impl Write,
    ) -> anyhow::Result<()> {
        let mut response = self.execute(self.query(path, query)?).await?;
        if !response.status().is_success() {
            return self.decode(response.status(), &response.bytes().await?);
        }
        while let Some(chunk) = response.chunk().await.context("the answer broke off")? {
            out.write_all(&chunk)?;
        }
        Ok(())
    }

    /// `POST /api/v1/PATH` with a JSON body.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(self.http.request(Method::POST, self.rest(path)).json(body)).await
    }

    /// `POST /api/v1/PATH?QUERY`, which asks to go on in another protocol. The response is the
    /// server's consent.
    pub async fn upgrade(
        &self,
        path: &[&str],
        query: &impl Serialize,
        protocol: &'static str,
    ) -> anyhow::Result<Response> {
        let mut request = self.query(path, query)?.build()?;
        *request.method_mut() = Method::POST;
        let mut request = self.signed(request)?;
        // These are left out of the signature, since a proxy writes them anew.
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("upgrade"));
        request.headers_mut().insert(UPGRADE, HeaderValue::from_static(protocol));
        let response = self.http.execute(request).await.with_context(|| self.unreachable())?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response);
        }
        self.decode::<()>(response.status(), &response.bytes().await?)?;
        bail!("{} did not switch to {protocol}", self.url)
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// One operation of the Step Functions API, such as `GetActivityTask`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        operation: &str,
        parameters: &impl Serialize,
    ) -> anyhow::Result<T> {
        let request = self.http.post(self.url.clone());
        let request = request
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", format!("AWSStepFunctions.{operation}"));
        self.send(request.body(serde_json::to_vec(parameters)?)).await
    }

    fn query(&self, path: &[&str], query: &impl Serialize) -> anyhow::Result<RequestBuilder> {
        let mut url = self.rest(path);
        let query = serde_html_form::to_string(query)?;
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        Ok(self.http.get(url))
    }

    fn rest(&self, path: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        url
    }

    /// Fails with a [`Refusal`] when the server answered, and with something else when it did not.
    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let response = self.execute(request).await?;
        let status = response.status();
        let body = response.bytes().await.with_context(|| self.unreachable())?;
        self.decode(status, &body)
    }

    async fn execute(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let request = self.signed(request.build()?)?;
        self.http.execute(request).await.with_context(|| self.unreachable())
    }

    fn signed(&self, mut request: Request) -> anyhow::Result<Request> {
        if let Some(key) = &self.key {
            let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
            let signature =
                key.sign(request.method(), request.url().as_str(), request.headers(), body)?;
            request.headers_mut().extend(signature);
        }
        Ok(request)
    }

    fn unreachable(&self) -> String {
        format!("no answer from {}: start `dandori serve`, or name it with --server", self.url)
    }

    fn decode<T: DeserializeOwned>(&self, status: StatusCode, body: &[u8]) -> anyhow::Result<T> {
        let foreign = || format!("{} answered {status}, but not as Dandori does", self.url);
        if status.is_success() {
            return serde_json::from_slice(body).with_context(foreign);
        }
        Err(serde_json::from_slice::<Refusal>(body).with_context(foreign)?.into())
    }
}
