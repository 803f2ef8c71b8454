//! Tags on machines and activities.

use indexmap::IndexMap;

use super::{Activity, Arn, Machine, kind, machines};
use crate::error::no_resource;
use crate::{Code, Documents, Engine, Error, Result};

const MAX_TAGS: usize = 50;

/// Values by key, in the order that they were added.
pub type Tags = IndexMap<String, String>;

enum Tagged {
    Machine(Machine),
    Activity(Activity),
}

impl Tagged {
    fn load(documents: &mut Documents<'_>, arn: &str) -> Result<Self> {
        let found = match Arn::parse(arn, &["stateMachine", "activity"])?.kind {
            "activity" => documents.get(kind::ACTIVITY, arn)?.map(Self::Activity),
            _ => machines::find(documents, arn)?.map(Self::Machine),
        };
        found.ok_or_else(|| no_resource(arn))
    }

    fn tags(&mut self) -> &mut Tags {
        match self {
            Self::Machine(machine) => &mut machine.tags,
            Self::Activity(activity) => &mut activity.tags,
        }
    }
}

impl Engine {
    /// The tags of a machine or an activity.
    pub async fn tags(&self, arn: &str) -> Result<Tags> {
        let arn = arn.to_owned();
        self.view(move |documents| Ok(std::mem::take(Tagged::load(documents, &arn)?.tags()))).await
    }

    /// Sets some tags and removes others.
    pub async fn change_tags(&self, arn: &str, set: Tags, remove: Vec<String>) -> Result<()> {
        let arn = arn.to_owned();
        self.edit(move |documents| {
            let mut tagged = Tagged::load(documents, &arn)?;
            tagged.tags().retain(|key, _| !remove.contains(key));
            tagged.tags().extend(set);
            check(tagged.tags())?;
            match tagged {
                Tagged::Machine(machine) => documents.put(kind::MACHINE, &arn, &machine),
                Tagged::Activity(activity) => documents.put(kind::ACTIVITY, &arn, &activity),
            }
        })
        .await
    }
}

pub(super) fn check(tags: &Tags) -> Result<()> {
    if tags.len() > MAX_TAGS {
        let message = format!("Too many tags: a resource can have at most {MAX_TAGS}");
        return Err(Error::refused(Code::TooManyTags, message));
    }
    Ok(())
}
