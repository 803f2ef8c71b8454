//! Readiness and Prometheus metrics.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use metrics::{Counter, Histogram, counter, histogram};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

use crate::App;

const BUCKET_SECONDS: [f64; 11] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0];
const OUTCOMES: [&str; 3] = ["ok", "refused", "fault"];
const UPKEEP: Duration = Duration::from_secs(2);

/// The `metrics` facade has one recorder a process.
static RECORDER: OnceLock<PrometheusHandle> = OnceLock::new();

/// Starts keeping what every crate measures. Call it once, inside the runtime, before the engine opens.
pub fn record_metrics() -> Result<(), BuildError> {
    let handle = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS)?.install_recorder()?;
    let handle = RECORDER.get_or_init(|| handle);
    // Samples pile up until they are folded into buckets, whether or not anyone scrapes.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP).await;
            handle.run_upkeep();
        }
    });
    Ok(())
}

pub(crate) fn router() -> Router {
    let metrics = async |app: App| {
        let catalog = crate::catalog_metrics::render(app.catalog.clone()).await;
        let own = RECORDER.get().map(PrometheusHandle::render).unwrap_or_default();
        crate::auth::metrics_within(app.engine.scope(), own) + &catalog
    };
    Router::new().route("/metrics", get(metrics))
}

pub(crate) fn readiness(app: &App) -> (StatusCode, &'static str) {
    if app.engine.is_ready() && !app.in_flight.is_closed() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

/// The counts and times of requests, by operation. Finding a metric by its labels costs several
/// times what recording does, so each is found once, when it is first needed.
pub(crate) struct Requests(HashMap<&'static str, Meter>);

#[derive(Default)]
struct Meter {
    outcomes: [OnceLock<Counter>; OUTCOMES.len()],
    seconds: OnceLock<Histogram>,
}

impl Requests {
    pub fn new(operations: impl Iterator<Item = &'static str>) -> Self {
        Self(operations.map(|operation| (operation, Meter::default())).collect())
    }

    pub fn record(&self, operation: &'static str, status: StatusCode, took: Duration) {
        let Some(Meter { outcomes, seconds }) = self.0.get(operation) else { return };
        let outcome = match status.as_u16() {
            ..400 => 0,
            400..500 => 1,
            _ => 2,
        };
        let labels = [("operation", operation), ("outcome", OUTCOMES[outcome])];
        outcomes[outcome].get_or_init(|| counter!("dandori_requests_total", &labels)).increment(1);
        let find = || histogram!("dandori_request_seconds", "operation" => operation);
        seconds.get_or_init(find).record(took);
    }
}
