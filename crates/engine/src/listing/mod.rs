//! Finds executions: a page of those that pass a filter, or a count of how they failed.

mod failures;
mod old_failures;
mod pattern;
mod search;

use dandori_interpreter::Timestamp;
use dandori_store::{ExecutionId, ExecutionRow, Filter, Group, Kind, Listing, Session, Time};

pub(crate) use self::old_failures::label_old_failures;
use crate::error::invalid;
use crate::queries::find_map_run;
use crate::registry::{MachineArn, Qualifier};
use crate::stored::{Entry, failure_label};
use crate::{Engine, Error, ExecutionQuery, ExecutionSummary, Page, Result, Scope, Status};

const DEFAULT_PAGE: usize = 100;

/// A row's place in a listing.
type Place = (Time, ExecutionId);

/// A query, with what only the engine's own callers add to it.
#[derive(Clone)]
pub(crate) struct Selection {
    pub query: ExecutionQuery,
    /// Those that it takes if the query names no status.
    pub usual_statuses: &'static [Status],
    /// Leaves out what started, ended or was redriven later.
    pub as_of: Option<Timestamp>,
}

/// Whose executions a query is about, as the store knows them.
enum Owners {
    All,
    Machines(Vec<String>),
    Children(Group<'static>),
    /// Those of an execution's children that are of these machines.
    ChildrenIn(ExecutionId, Vec<String>),
}

impl Owners {
    /// The ranges of the store's indexes that hold them.
    fn groups(&self) -> Vec<Group<'_>> {
        match self {
            Self::All => vec![Group::Kind(Kind::Standard), Group::Kind(Kind::Express)],
            Self::Machines(names) => names.iter().map(|name| Group::Machine(name)).collect(),
            Self::Children(group) => vec![*group],
            Self::ChildrenIn(parent, names) => {
                names.iter().map(|name| Group::ParentIn(*parent, name)).collect()
            }
        }
    }
}

impl Selection {
    /// Stopped executions are left out unless they are asked for, since somebody meant them to end.
    pub(crate) fn of_failures(query: ExecutionQuery) -> Result<Self> {
        if query.status.is_some_and(|status| !Status::UNSUCCESSFUL.contains(&status)) {
            return Err(invalid("the status must be FAILED, TIMED_OUT or ABORTED"));
        }
        Ok(Self { query, usual_statuses: &[Status::Failed, Status::TimedOut], as_of: None })
    }

    fn checked(mut self) -> Result<Self> {
        let query = &mut self.query;
        if query.ended_since.is_some() && matches!(query.scope, Scope::MapRun(_)) {
            return Err(invalid(
                "a Map Run's children can be chosen by their start, not their end",
            ));
        }
        for label in [&mut query.state, &mut query.error] {
            *label = label.as_deref().map(|name| failure_label(Some(name)));
        }
        query.name_prefix.take_if(|prefix| prefix.is_empty());
        Ok(self)
    }

    fn statuses(&self) -> Vec<Status> {
        let query = &self.query;
        let mut statuses = query.status.map_or_else(|| self.usual_statuses.to_vec(), |it| vec![it]);
        if query.ended_since.is_some() {
            statuses.retain(|status| *status != Status::Running);
        }
        if query.state.is_some() || query.error.is_some() {
            statuses.retain(|status| !matches!(status, Status::Running | Status::Succeeded));
        }
        statuses
    }

    fn filter(&self) -> Result<Filter<'_>> {
        let (query, time) = (&self.query, |time: Timestamp| Time(time.0));
        // The store lists a Map Run's children in order, not by time, so only their start tells.
        let until = query.until.into_iter().chain(self.as_of).min();
        let mut filter = Filter {
            name_prefix: query.name_prefix.as_deref(),
            started_since: query.since.map(time),
            started_until: until.map(time),
            listed_since: query.ended_since.map(time),
            listed_until: self.as_of.map(time),
            redriven: query.redriven,
            ended_in: query.state.as_deref(),
            error: query.error.as_deref(),
            ..Filter::default()
        };
        if let Scope::Machine(arn) = &query.scope {
            match MachineArn::parse(arn)?.qualifier {
                Some(Qualifier::Version(_)) => filter.version = arn.rsplit(':').next(),
                Some(Qualifier::Alias(alias)) => filter.alias = Some(alias),
                Some(Qualifier::Label(_)) | None => {}
            }
        }
        Ok(filter)
    }
}

impl Engine {
    /// A page of executions: running ones by their start or redrive, the others by their end. A Map
    /// Run's children go by their items, last first.
    pub async fn executions(&self, query: ExecutionQuery) -> Result<Page<ExecutionSummary>> {
        let selection = Selection { query, usual_statuses: &Status::ALL, as_of: None };
        let Page { items, next } = self.entries(selection).await?;
        Ok(Page { items: items.iter().map(Entry::summary).collect(), next })
    }

    /// The same, as entries without their large payloads.
    pub(crate) async fn entries(&self, selection: Selection) -> Result<Page<Entry>> {
        let selection = selection.checked()?;
        let search = match &selection.query.search {
            Some(text) => Some(search::Search::admit(text).await?),
            None => None,
        };
        let engine = self.clone();
        let list = move |db: &mut Session| {
            let page = &selection.query.page;
            let owners = engine.owners(db, &selection.query.scope)?;
            let listing = Listing {
                groups: &owners.groups(),
                statuses: &selection.statuses(),
                filter: selection.filter()?,
                oldest_first: false,
                after: page.cursor.as_deref().map(read_cursor).transpose()?,
                limit: page.size.filter(|size| *size > 0).unwrap_or(DEFAULT_PAGE),
            };
            let (rows, next) = match &search {
                Some(search) => search.first_rows(db, &listing)?,
                None => first_rows(db, &listing)?,
            };
            Ok(Page {
                items: rows.into_iter().map(|row| Entry::skim(row, engine.options())).collect(),
                next: next.map(|(listed, id)| format!("{listed}.{id}")),
            })
        };
        self.shared().read(list).await
    }

    fn owners(&self, db: &mut Session, scope: &Scope) -> Result<Owners> {
        if let Scope::Machine(arn) | Scope::MapRun(arn) | Scope::ChildrenOf(arn) = scope {
            self.scope().check(arn)?;
        }
        Ok(match scope {
            Scope::All => self.scope().machines(db)?.map_or(Owners::All, Owners::Machines),
            Scope::MapRun(arn) => Owners::Children(Group::Run(find_map_run(db, arn)?.id)),
            Scope::ChildrenOf(arn) => {
                let parent = Entry::find(db, arn, self.options())?.id();
                match self.scope().machines(db)? {
                    Some(names) => Owners::ChildrenIn(parent, names),
                    None => Owners::Children(Group::Parent(parent)),
                }
            }
            Scope::Machine(arn) => match MachineArn::parse(arn)? {
                MachineArn { qualifier: Some(Qualifier::Label(_)), .. } => Owners::Machines(vec![]),
                machine => Owners::Machines(vec![machine.name.to_owned()]),
            },
        })
    }
}

/// A listing's rows, and where to go on if there are more.
fn first_rows(
    db: &mut Session,
    listing: &Listing<'_>,
) -> Result<(Vec<ExecutionRow>, Option<Place>)> {
    let one_more = Listing { limit: listing.limit.saturating_add(1), ..*listing };
    let mut rows = db.list_executions(&one_more)?;
    let has_more = rows.len() > listing.limit;
    rows.truncate(listing.limit);
    let next = rows.last().filter(|_| has_more).map(|last| (last.listed, last.id));
    Ok((rows, next))
}

fn read_cursor(cursor: &str) -> Result<Place> {
    let place = cursor
        .split_once('.')
        .and_then(|(listed, id)| Some((Time(listed.parse().ok()?), ExecutionId(id.parse().ok()?))));
    place.ok_or_else(Error::invalid_token)
}
