//! Moves the catalog's markers when the executions that read from them succeed.
//!
//! The store and the catalog cannot commit together. So a claim waits in the catalog, and is settled
//! by whichever comes first: the execution's end, the next reader, or this process's end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dandori_asl::Failure;
use dandori_catalog::questions::Service;
use dandori_catalog::questions::find::Claimant;
use dandori_engine::{Engine, Error, Status};
use tokio::sync::SetOnce;

use crate::{blocking_read, reader_failure};

const POLL: Duration = Duration::from_secs(1);

/// A cheap handle. The engine needs its item readers first, hence [`Self::connect`].
#[derive(Clone)]
pub struct Markers {
    service: Service,
    engine: Arc<SetOnce<Engine>>,
    is_used: Arc<AtomicBool>,
}

impl Markers {
    /// Those of `service`'s catalog.
    pub fn new(service: Service) -> Self {
        Self { service, engine: Arc::default(), is_used: Arc::default() }
    }

    /// Supplies the engine that knows how executions ended.
    pub fn connect(&self, engine: Engine) {
        let _already_connected = self.engine.set(engine);
    }

    /// Settles what can be before the engine stops, since a store in memory is then forgotten.
    pub async fn finish(&self) {
        if self.is_used.load(Ordering::Relaxed)
            && let Err(failure) = self.settle().await
        {
            tracing::warn!(
                cause = failure.cause,
                "cannot move a marker: its objects may come again"
            );
        }
    }

    /// Brings the markers up to date for an execution that is about to read, and watches for its end.
    pub(crate) async fn admit(&self, arn: &str) -> Result<Claimant, Failure> {
        self.is_used.store(true, Ordering::Relaxed);
        self.settle().await?;
        let execution = self.engine.wait().await.outcome(arn).await.map_err(reader_failure)?;
        let claimant = Claimant { arn: arn.to_owned(), started_ms: execution.summary.started.0 };
        let (markers, watched) = (self.clone(), claimant.clone());
        tokio::spawn(async move {
            while let Ok(Some(Status::Running)) = markers.status(&watched).await {
                tokio::time::sleep(POLL).await;
            }
            markers.finish().await;
        });
        Ok(claimant)
    }

    async fn settle(&self) -> Result<(), Failure> {
        let service = self.service.clone();
        for claimant in blocking_read(move || Claimant::all(&service)).await? {
            if self.status(&claimant).await? == Some(Status::Succeeded) {
                let service = self.service.clone();
                blocking_read(move || claimant.settle(&service)).await?;
            }
        }
        Ok(())
    }

    /// `None` for an execution that has expired, or is in another store.
    async fn status(&self, claimant: &Claimant) -> Result<Option<Status>, Failure> {
        match self.engine.wait().await.outcome(&claimant.arn).await {
            Ok(it) => {
                Ok((it.summary.started.0 == claimant.started_ms).then_some(it.summary.status))
            }
            Err(Error::Refused { .. }) => Ok(None),
            Err(error) => Err(reader_failure(error)),
        }
    }
}
