//! The receivers that the configuration names, and what each wants to hear of.

use std::sync::Arc;

use dandori_engine::Status;
use dandori_engine::access::Patterns;
use dandori_engine::registry::valid_name;
use dandori_tasks::{ConfigError, Secret};
use globset::{Glob, GlobSet};
use sha2::{Digest, Sha256};

use crate::allowance::Pace;
use crate::config::{NotificationConfig, Occasion};
use crate::webhook::Webhook;

/// People read a webhook's messages. A machine must see every event, so by default it has no limit.
const WEBHOOK_BURST: u32 = 5;

/// The checked entries of `[[notifications]]`.
#[derive(Debug)]
pub struct Receivers(pub(crate) Vec<Arc<Receiver>>);

/// One destination. Entries that have the same one share it, so that no event comes twice.
#[derive(Debug)]
pub(crate) struct Receiver {
    /// Notices are stored under this. It does not depend on a URL that comes from a variable, so
    /// those that wait for a wrong URL go out when it has been put right.
    pub name: String,
    pub target: Target,
    /// `None` if events are never folded.
    pub pace: Option<Pace>,
    pub console: Option<String>,
    interests: Vec<Interest>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    Webhook(Box<Webhook>),
    Machine(String),
}

#[derive(Debug)]
struct Interest {
    occasions: Vec<Occasion>,
    machines: Patterns,
    datasets: Option<GlobSet>,
}

impl Receivers {
    /// Checks the configuration and reads its secrets.
    pub fn new(configs: &[NotificationConfig]) -> Result<Self, ConfigError> {
        let mut receivers: Vec<Receiver> = Vec::new();
        for (config, number) in configs.iter().zip(1..) {
            let invalid =
                |problem| ConfigError::new(format!("[[notifications]] number {number}"), problem);
            let new = Receiver::new(config).map_err(invalid)?;
            match receivers.iter_mut().find(|earlier| earlier.name == new.name) {
                None => receivers.push(new),
                Some(earlier) if earlier.is_served_like(&new) => {
                    earlier.interests.extend(new.interests);
                }
                Some(_) => {
                    return Err(invalid(format!(
                        "an earlier entry is called {} too, and is delivered differently; \
                         give this one a `name` of its own",
                        new.name
                    )));
                }
            }
        }
        Ok(Self(receivers.into_iter().map(Arc::new).collect()))
    }

    /// Whether notifications start this machine.
    pub(crate) fn has_machine(&self, name: &str) -> bool {
        self.0.iter().any(|it| matches!(&it.target, Target::Machine(machine) if machine == name))
    }
}

impl Receiver {
    fn new(config: &NotificationConfig) -> Result<Self, String> {
        let (target, name, burst) = match (&config.url, &config.machine) {
            (Some(url), None) => {
                let webhook = Webhook::new(url.reveal_url()?, &config.headers)?;
                (Target::Webhook(Box::new(webhook)), name_of(url)?, Some(WEBHOOK_BURST))
            }
            (None, Some(_)) if !config.headers.is_empty() || config.console.is_some() => {
                return Err("`headers` and `console` apply only to a `url`".to_owned());
            }
            (None, Some(machine)) => {
                valid_name(machine).map_err(|_| "`machine` takes a state machine's name")?;
                (Target::Machine(machine.clone()), machine.clone(), None)
            }
            _ => return Err("it needs exactly one of `url` and `machine`".to_owned()),
        };
        if config.console.as_ref().is_some_and(|url| !url.starts_with("http")) {
            return Err("`console` takes a URL, such as https://flows.example.com".to_owned());
        }
        let burst = config.fold_after.or(burst).filter(|burst| *burst > 0);
        Ok(Self {
            name: config.name.clone().filter(|name| !name.is_empty()).unwrap_or(name),
            target,
            pace: burst.map(|burst| Pace { burst, interval: config.fold_interval }),
            console: config.console.clone(),
            interests: vec![Interest::new(config)?],
        })
    }

    fn is_served_like(&self, other: &Self) -> bool {
        (&self.target, self.pace, &self.console) == (&other.target, other.pace, &other.console)
    }

    pub fn wants_execution(&self, machine: &str, status: Status) -> bool {
        self.interests_in(Occasion::End(status)).any(|it| it.machines.matches(machine))
    }

    pub fn wants_findings(&self) -> bool {
        self.interests_in(Occasion::Findings).next().is_some()
    }

    /// A finding with no dataset concerns all those of its source, so everyone wants it.
    pub fn wants_finding(&self, dataset: Option<&str>) -> bool {
        let mut interests = self.interests_in(Occasion::Findings);
        interests.any(|it| {
            it.datasets.as_ref().zip(dataset).is_none_or(|(globs, name)| globs.is_match(name))
        })
    }

    fn interests_in(&self, occasion: Occasion) -> impl Iterator<Item = &Interest> {
        self.interests.iter().filter(move |interest| interest.occasions.contains(&occasion))
    }
}

impl Interest {
    fn new(config: &NotificationConfig) -> Result<Self, String> {
        let lists = [config.machines.texts(), config.datasets.clone()];
        if config.on.is_empty() || lists.iter().flatten().any(Vec::is_empty) {
            return Err(
                "an empty list would match nothing; leave it out for the default".to_owned()
            );
        }
        if config.datasets.is_some() && !config.on.contains(&Occasion::Findings) {
            return Err("`datasets` applies only if `on` has \"findings\"".to_owned());
        }
        Ok(Self {
            occasions: config.on.clone(),
            machines: config.machines.clone(),
            datasets: config.datasets.as_deref().map(globs).transpose()?,
        })
    }
}

fn globs(texts: &[String]) -> Result<GlobSet, String> {
    let globs: Result<Vec<_>, _> = texts.iter().map(|text| Glob::new(text)).collect();
    globs.and_then(GlobSet::new).map_err(|error| format!("`datasets`: {error}"))
}

/// A name for a webhook that gives nothing of its URL away.
fn name_of(url: &Secret) -> Result<String, String> {
    Ok(match url {
        Secret::Variable { env, .. } => env.clone(),
        Secret::Text(_) => {
            format!("webhook-{}", hex::encode(&Sha256::digest(url.reveal_url()?.as_str())[..4]))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn receivers(entries: Value) -> Result<Receivers, ConfigError> {
        Receivers::new(&serde_json::from_value::<Vec<_>>(entries).unwrap())
    }

    #[test]
    fn entries_with_one_destination_share_a_receiver() {
        let Receivers(all) = receivers(json!([
            {"url": "https://chat.test/a", "machines": ["orders-*"]},
            {"url": "https://chat.test/a", "on": ["aborted", "findings"], "datasets": ["e2e"]},
            {"url": "https://chat.test/b"},
        ]))
        .unwrap();
        let [both, _other] = &all[..] else { panic!("{all:?}") };
        assert!(both.wants_execution("orders-eu", Status::TimedOut));
        assert!(both.wants_execution("billing", Status::Aborted));
        assert!(!both.wants_execution("billing", Status::Failed));
        assert!(both.wants_finding(Some("e2e")) && both.wants_finding(None));
        assert!(!both.wants_finding(Some("depth")));
        assert!(!format!("{all:?}").contains("chat.test"));
    }

    #[test]
    fn an_entry_that_cannot_work_is_refused_without_its_url() {
        for (entries, cause) in [
            (json!([{}]), "exactly one of"),
            (json!([{"url": "chat.test/hidden"}]), "https://"),
            (json!([{"machine": "a", "machines": []}]), "leave it out"),
            (json!([{"machine": "a", "on": ["findings"], "datasets": ["[x"]}]), "`datasets`"),
            (json!([{"machine": "a", "datasets": ["e2e"]}]), "findings"),
            (json!([{"machine": "a"}, {"machine": "b", "name": "a"}]), "number 2"),
        ] {
            let refusal = receivers(entries).unwrap_err().to_string();
            assert!(refusal.contains(cause) && !refusal.contains("hidden"), "{refusal}");
        }
    }
}
