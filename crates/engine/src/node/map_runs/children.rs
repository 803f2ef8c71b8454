//! Starts a Map Run's children as its items arrive and its concurrency allows, and counts their ends.

use dandori_store::{Kind, MapRunId, Ticket, Time};

use super::{Background, Run};
use crate::message::{Answer, Child, Feed, TotalIs, Work};
use crate::node::Node;
use crate::node::fair::Share;
use crate::stored::{Entry, Halt, Origin};
use crate::{Counts, Status};

/// How many children a Map Run starts before others have their turn.
const CHILDREN_PER_STEP: usize = 32;

/// The reader is asked for more while fewer children than this, and fewer bytes, are waiting.
const READ_AHEAD_CHILDREN: usize = 512;
const READ_AHEAD_BYTES: usize = 2 << 20;

impl Run {
    fn wants_items(&self) -> bool {
        self.read_ahead.len() < READ_AHEAD_CHILDREN
            && self.read_ahead.iter().map(|child| child.input.size()).sum::<usize>()
                < READ_AHEAD_BYTES
    }

    fn has_room(&self) -> bool {
        self.progress.has_room(self.reopening.under_way())
    }
}

impl Node {
    pub(in crate::node) fn advance_run(&mut self, id: MapRunId) {
        let Some(run) = self.memory.runs.all.get_mut(&id) else { return };
        run.is_scheduled = false;
        if run.status != Status::Running
            || matches!(run.background, Background::Exporter(_) | Background::Listing(..))
        {
            return;
        }
        if run.progress.halt.is_none() && run.progress.has_failed_too_often() {
            run.progress.halt = Some(Halt::TooManyFailures);
            self.memory.runs.unsaved.insert(id);
        }
        let Counts { running, pending_redrive, .. } = run.progress.children;
        if run.progress.halt.is_some()
            || (run.progress.has_taken_all() && running + pending_redrive == 0)
        {
            self.wind_up(id);
        } else if pending_redrive > 0 {
            self.reopen_children(id);
        } else if run.has_room() {
            let share = run.share.clone();
            self.start_children(id, share);
        }
    }

    /// Children that cannot be served yet would only fill the queues, so their run waits instead.
    fn is_behind(&self, share: &Share) -> bool {
        *share != Share::default()
            && (self.memory.queues.is_behind(share) || self.memory.scheduler.is_behind(share))
    }

    pub(in crate::node) fn has_run_to_release(&self) -> bool {
        self.memory.runs.held.keys().any(|share| !self.is_behind(share))
    }

    pub(in crate::node) fn release_held_runs(&mut self) {
        let mut held = std::mem::take(&mut self.memory.runs.held);
        held.retain(|share, runs| {
            while !self.is_behind(share)
                && let Some(id) = runs.pop_front()
            {
                self.memory.runs.all.entry(id).and_modify(|run| run.is_held = false);
                self.schedule_run(id);
            }
            !runs.is_empty()
        });
        self.memory.runs.held = held;
    }

    fn start_children(&mut self, id: MapRunId, share: Share) {
        if self.is_behind(&share) {
            let runs = &mut self.memory.runs;
            if runs.all.get_mut(&id).is_some_and(|run| !std::mem::replace(&mut run.is_held, true)) {
                runs.held.entry(share).or_default().push_back(id);
            }
            return;
        }
        for _ in 0..CHILDREN_PER_STEP {
            if !self.start_child_of_run(id) || self.turn.is_full() {
                break;
            }
        }
        self.ask_for_items(id);
    }

    /// Returns whether there was a child to start, and room for it.
    fn start_child_of_run(&mut self, id: MapRunId) -> bool {
        let may_start = |run: &&mut Run| run.has_room() && !run.progress.has_failed_too_often();
        let Some(run) = self.memory.runs.all.get_mut(&id).filter(may_start) else { return false };
        let Some(template) = run.template.clone() else { return false };
        let Some(Child { input, items, cursor }) = run.read_ahead.pop_front() else { return false };
        let first_item = cursor.taken.checked_sub(items);
        run.progress.cursor = cursor;
        run.progress.children.running += 1;
        run.progress.items.running += items;
        self.change_run(id);

        let mut origin = Origin { input, ..template.origin.clone() };
        if let Some(child_of) = &mut origin.child_of {
            (child_of.first_item, child_of.items) = (first_item, items);
        }
        let kind = if template.express { Kind::Express } else { Kind::Standard };
        let mut entry = self.new_entry(id.partition(), kind, None, origin);
        (entry.row.run, entry.row.listed) = (Some(id), Time(0));
        self.create(entry, template.program.clone());
        true
    }

    fn ask_for_items(&mut self, id: MapRunId) {
        let Some(run) = self.memory.runs.all.get_mut(&id) else { return };
        let wants_items = run.wants_items();
        match &mut run.background {
            Background::Reader(_, more) => {
                if let Some(more) = more.take_if(|_| wants_items) {
                    self.turn.respond(more, Ok(Answer::Done(self.turn.now)));
                }
            }
            Background::Nothing if !run.progress.has_taken_all() => {
                let percentage = run.progress.settings.tolerated_failure_percentage;
                let total = match run.progress.total {
                    Some(_) => TotalIs::Known,
                    None if percentage.is_some_and(|it| it > 0.0 && it < 100.0) => TotalIs::Needed,
                    None => TotalIs::Welcome,
                };
                let Some(place) = self.place_of(id) else { return };
                let ticket = self.start_work(Work::Read { place, total });
                self.set_background(id, Background::Reader(ticket, None));
            }
            _ => {}
        }
    }

    pub(in crate::node) fn feed_run(&mut self, id: MapRunId, ticket: Ticket, feed: Feed) {
        let Some(run) = self.memory.runs.waiting_for(id, ticket) else { return };
        match feed {
            Feed::Children { template, children, more } => {
                run.share = Share::of(&template.origin);
                run.template = Some(template);
                run.read_ahead.extend(children);
                run.background = Background::Reader(ticket, Some(more));
                return self.schedule_run(id);
            }
            Feed::Total(total) => run.progress.total = Some(total),
            Feed::Failed(failure) => run.progress.halt = Some(Halt::Unreadable(failure)),
            Feed::Damaged => {
                // Loading its execution afresh sets that aside.
                let execution = run.execution;
                self.memory.cache.take(execution);
                return self.tick(execution);
            }
        }
        self.change_run(id);
    }

    pub(in crate::node) fn count_child(&mut self, child: &Entry, from: Status, to: Status) {
        let Some(run) = child.row.run.and_then(|run| self.change_run(run)) else { return };
        // A child whose origin is lost counts as one item.
        let items = child.origin.child_of.as_ref().map_or(1, |child_of| child_of.items);
        run.progress.children.shift(from, to, 1);
        run.progress.items.shift(from, to, items);
    }
}
