//! The example workflows, and the executions that give the console something to show.

use std::time::Duration;

use anyhow::ensure;
use dandori_asl::Failure;
use dandori_engine::{Engine, ExecutionDetail, Start, Status};
use serde::Serialize;
use serde_json::{Value, json};

/// Each machine's name and definition, in which `${Prefix}` stands for the start of an ARN.
const WORKFLOWS: [(&str, &str); 5] = [
    ("refresh-catalog", include_str!("workflows/refresh-catalog.asl.json")),
    ("book-trip", include_str!("workflows/book-trip.asl.json")),
    ("approve-release", include_str!("workflows/approve-release.asl.json")),
    ("notify-reviewer", include_str!("workflows/notify-reviewer.asl.json")),
    ("inspect-clips", include_str!("workflows/inspect-clips.asl.json")),
];

const DESK: &str = "travel-desk";
const DESK_DELAY: Duration = Duration::from_millis(120);

/// An execution that the tour made.
#[derive(Serialize)]
pub struct Stop {
    pub workflow: &'static str,
    pub arn: String,
    pub status: &'static str,
    /// What it shows.
    pub note: &'static str,
}

/// Deploys the examples, starts the worker that they call, and runs them.
pub async fn run(engine: &Engine, manifests: Vec<String>) -> anyhow::Result<Vec<Stop>> {
    let desk = engine.create_activity(DESK, Default::default(), Default::default()).await?.arn;
    let prefix = desk.strip_suffix(&format!(":activity:{DESK}")).unwrap_or_default();
    for (name, definition) in WORKFLOWS {
        engine.deploy(name, &definition.replace("${Prefix}", prefix), false).await?;
    }
    tokio::spawn(serve_desk(engine.clone(), desk));

    let tour = Tour(engine);
    let catalog = async {
        let refreshed = tour
            .finish(
                "refresh-catalog",
                json!({ "manifests": manifests }),
                Status::Succeeded,
                "cataloged two weeks of reports",
            )
            .await?;
        let mapped = tour
            .finish(
                "inspect-clips",
                json!({}),
                Status::Succeeded,
                "a Distributed Map over a dataset's videos",
            )
            .await?;
        anyhow::Ok([refreshed, mapped])
    };
    let (catalog, booked, undone, approved) = tokio::try_join!(
        catalog,
        tour.finish(
            "book-trip",
            json!({"traveller": "aiko"}),
            Status::Succeeded,
            "a saga, with one retry"
        ),
        tour.finish(
            "book-trip",
            json!({"traveller": "kenji", "soldOut": "car"}),
            Status::Failed,
            "the same saga, undone on purpose"
        ),
        tour.callback(),
    )?;
    let arn = tour.start("approve-release", json!({"dataset": "hokkaido-snow"})).await?;
    let waiting = Stop {
        workflow: "approve-release",
        arn,
        status: Status::Running.as_str(),
        note: "waits for your answer in the console",
    };
    Ok(catalog.into_iter().chain([booked, undone, approved, waiting]).collect())
}

struct Tour<'a>(&'a Engine);

impl Tour<'_> {
    async fn start(&self, workflow: &str, input: Value) -> anyhow::Result<String> {
        let words =
            input["dataset"].as_str().or(input["traveller"].as_str()).unwrap_or("fleet-data");
        let name = Some(format!("{words}-{:06x}", rand::random_range(0..1 << 24)));
        let start =
            Start { name, ..Start::new(self.0.arn("stateMachine", workflow), input.into()) };
        Ok(self.0.start(start).await?.arn)
    }

    async fn finish(
        &self,
        workflow: &'static str,
        input: Value,
        expected: Status,
        note: &'static str,
    ) -> anyhow::Result<Stop> {
        let arn = self.start(workflow, input).await?;
        self.ended(workflow, &arn, expected, note).await
    }

    async fn ended(
        &self,
        workflow: &'static str,
        arn: &str,
        expected: Status,
        note: &'static str,
    ) -> anyhow::Result<Stop> {
        let ExecutionDetail { summary, failure, .. } = self.0.wait(arn).await?;
        let (status, reason) = (summary.status.as_str(), failure.unwrap_or_default());
        ensure!(summary.status == expected, "the example {workflow} ended as {status}: {reason}");
        Ok(Stop { workflow, arn: summary.arn, status, note })
    }

    /// Plays the reviewer, who answers as soon as the token is out.
    async fn callback(&self) -> anyhow::Result<Stop> {
        let arn = self.start("approve-release", json!({"dataset": "tokyo-urban"})).await?;
        while self.0.describe(&arn).await?.summary.status == Status::Running {
            tokio::time::sleep(DESK_DELAY).await;
            let tasks = self.0.open_tasks(&arn).await?;
            if let Some(token) = tasks.into_iter().find_map(|task| task.token) {
                self.0.complete_task(&token, Ok(json!({"approved": true}).into())).await?;
                break;
            }
        }
        self.ended("approve-release", &arn, Status::Succeeded, "a callback, answered by its token")
            .await
    }
}

/// The saga's activity worker. It lasts as long as the engine, so that runs from the console work too.
async fn serve_desk(engine: Engine, activity: String) {
    while engine.is_ready() {
        let Ok(task) =
            engine.poll_activity(&activity, Some("demo".into()), Duration::from_secs(60)).await
        else {
            break;
        };
        let (Some(task), engine) = (task, engine.clone()) else { continue };
        tokio::spawn(async move {
            tokio::time::sleep(DESK_DELAY).await;
            // A refusal only says that someone stopped the execution meanwhile.
            let _ = engine
                .complete_task(&task.token, desk_answer(task.input.value()).map(Into::into))
                .await;
        });
    }
}

fn desk_answer(request: &Value) -> Result<Value, Failure> {
    match request["book"].as_str() {
        None => Ok(json!({"cancelled": request["cancel"]})),
        Some(_) if request["busy"] == true => Err(Failure::new("Desk.Busy", "All lines are busy.")),
        Some(item) if request["soldOut"] == item => {
            Err(Failure::new("Desk.SoldOut", format!("No {item} is left for these dates.")))
        }
        Some(item) => {
            Ok(json!({"booking": format!("{item}-{:05}", rand::random_range(0..100_000))}))
        }
    }
}
