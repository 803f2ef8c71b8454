//! Gives a signal to an execution, here or on the pool, and acts on what comes of it.

use dandori_interpreter::{Attempt, Budget, Effect, Outcome, Signal};
use foldhash::HashSet;
use rand::RngExt;

use super::live::{Interpreted, Occasion, Step};
use super::scheduler::Letter;
use super::{Job, Live, Node};
use crate::error::internal_failure;
use crate::message::{Answer, Work};

impl Node {
    fn occasion(&mut self, budget: Budget) -> Occasion {
        Occasion { now: self.turn.now, seed: self.ids.rng.random(), budget }
    }

    /// Takes a step on the node's own thread.
    pub(super) fn interpret(&mut self, live: &mut Live, step: Step, budget: Budget) -> Answer {
        let occasion = self.occasion(budget);
        let result = live.interpret(step.signal.clone(), occasion, &self.context);
        self.turn.count_burst(result.as_ref().map_or(0, |burst| burst.cost));
        self.absorb(live, step, result)
    }

    /// Sets an execution going, in the turn that stores it as running. Its states wait for its timer
    /// unless they `may_run` and are cheap.
    pub(super) fn open(&mut self, live: &mut Live, signal: Signal, may_run: bool) {
        let is_light = may_run && !live.is_costly() && !self.turn.is_full();
        self.interpret(live, Step::of(signal), if is_light { Budget::LIGHT } else { Budget::NONE });
    }

    /// Sends an execution to the pool. Its letter is answered when it is back.
    pub(super) fn interpret_on_pool(&mut self, live: Box<Live>, step: Step, letter: Letter) {
        self.memory.scheduler.send_away(live.id(), letter);
        self.suspects.end();
        let job = Job { live, step, occasion: self.occasion(Budget::FULL), result: None };
        self.start_work(Work::Interpret(Box::new(job)));
    }

    pub(super) fn finish_job(&mut self, Job { mut live, step, result, .. }: Job) {
        self.suspects.begin(live.id());
        let letter = self.memory.scheduler.bring_back(live.id());
        let answer = self.absorb(&mut live, step, result);
        letter.into_iter().for_each(|letter| self.answer(letter.receipt, Ok(answer.clone())));
        self.put_back(live);
    }

    fn absorb(&mut self, live: &mut Live, step: Step, result: Option<Interpreted>) -> Answer {
        let Some(Interpreted { is_stale, changes, effects, outcome, .. }) = result else {
            tracing::error!(execution = live.entry.arn(), "the interpreter panicked");
            self.end_without_interpreter(live, Outcome::Failed(internal_failure()));
            return Answer::Done(self.turn.now);
        };
        let wake = live.execution.wake_at();
        self.set_timer(live.id(), &mut live.timer, wake);
        if is_stale {
            return Answer::Stale;
        }
        let written = changes.bytes();
        self.turn.changes.append(changes);
        if let Some(open) = step.attempt_becomes {
            self.save_attempt(live, *open);
        }
        step.then.into_iter().for_each(|request| self.send(request));
        self.carry_out(live, effects);
        match outcome {
            Some(outcome) => self.close(&mut live.entry, &mut live.known, outcome),
            None if live.has_row => live.note_written(written),
            None => {
                self.save_row(&mut live.entry, &mut live.known);
                live.note_written(written);
            }
        }
        live.has_row = true;
        Answer::Done(self.turn.now)
    }

    fn end_without_interpreter(&mut self, live: &mut Live, outcome: Outcome) {
        self.abandon_attempts(live);
        self.abandon_runs(live.id(), None);
        live.delete_frames(&mut self.turn.changes);
        self.set_timer(live.id(), &mut live.timer, None);
        self.close(&mut live.entry, &mut live.known, outcome);
    }

    fn carry_out(&mut self, live: &mut Live, effects: Vec<Effect>) {
        let released = |effect: &Effect| match effect {
            Effect::Release { attempt, .. } => Some(*attempt),
            _ => None,
        };
        let over: HashSet<Attempt> = effects.iter().filter_map(released).collect();
        for effect in effects {
            match effect {
                Effect::Call(call) if over.contains(&call.attempt) => {}
                Effect::Call(call) => self.schedule(live, call),
                Effect::StartMapRun(plan) => self.start_run(live, &plan),
                Effect::RedriveMapRun { attempt, arn } => {
                    self.redrive_run(&live.entry, attempt, &arn)
                }
                Effect::Release { attempt, abandoned: false } => self.forget_attempt(live, attempt),
                Effect::Release { attempt, abandoned: true } => self.abandon(live, attempt),
                Effect::Close(_) => debug_assert!(false, "closing is a burst's last effect"),
            }
        }
    }
}
