//! Estimates usage from a definition alone.

use std::collections::{HashMap, HashSet};

use dandori_asl::{
    Definition, Flow, ItemBatcher, Kind, Map, MapMode, Setting, State, StateId, Wait,
};

use super::{Children, StateUsage, Usage};

const INLINE_CONCURRENCY: u64 = 40;
const DISTRIBUTED_CONCURRENCY: u64 = 10_000;

/// What a definition does not say about a typical run.
#[derive(Clone, Copy, Debug)]
pub struct Assumptions {
    /// The items of a Map whose input is not a constant.
    pub items: f64,
    /// How often each loop goes round.
    pub rounds: f64,
    /// How long a task, or a Wait that is not a constant, takes.
    pub task_seconds: f64,
    pub payload_bytes: f64,
}

pub(super) struct Estimator<'a> {
    pub definition: &'a Definition,
    pub assume: Assumptions,
}

impl Usage {
    /// A run that takes the costliest way to success, with no retries and no errors.
    pub fn estimate(definition: &Definition, assume: Assumptions) -> Self {
        Estimator { definition, assume }.flow(&definition.root)
    }

    /// Takes in the states and children of `other`, `times` over.
    fn add(&mut self, other: Self, times: f64) {
        let scale = |used: StateUsage| StateUsage {
            entries: used.entries * times,
            retries: used.retries * times,
            iterations: used.iterations * times,
            seconds: used.seconds * times,
        };
        self.states.extend(other.states.into_iter().map(|(name, used)| (name, scale(used))));
        let children = other.children.into_iter();
        self.children.extend(children.map(|it| Children { count: it.count * times, ..it }));
        self.memory_bytes = self.memory_bytes.max(other.memory_bytes);
    }

    /// The states that it enters, those of children included.
    fn weight(&self) -> f64 {
        let children = self.children.iter().map(|it| it.count * it.each.weight());
        self.states.values().map(|used| used.entries).chain(children).sum()
    }
}

/// A constant other than zero, which means no limit.
fn fixed(setting: &Option<Setting<u64>>) -> Option<u64> {
    match setting {
        Some(Setting::Fixed(value @ 1..)) => Some(*value),
        _ => None,
    }
}

/// Whether every batch but the last has a number of items that the definition gives.
pub(super) fn has_fixed_size(batcher: &ItemBatcher) -> bool {
    fixed(&batcher.max_items).is_some() && batcher.max_input_bytes.is_none()
}

/// The iterations or children that this many items make.
pub(super) fn child_count(map: &Map, items: f64) -> f64 {
    let most = map.item_reader.as_ref().and_then(|reader| fixed(&reader.max_items));
    let batch = map.item_batcher.as_ref().and_then(|batcher| fixed(&batcher.max_items));
    (most.map_or(items, |most| items.min(most as f64)) / batch.unwrap_or(1) as f64).ceil()
}

impl Estimator<'_> {
    /// One pass through the flow.
    pub fn flow(&self, flow: &Flow) -> Usage {
        let mut entries: HashMap<StateId, Usage> =
            flow.states.iter().map(|&id| (id, self.state(&self.definition[id]))).collect();
        let loops = self.definition.loops(flow);
        let looping: HashSet<_> = loops.iter().flatten().collect();
        let rounds = |id: StateId| if looping.contains(&id) { self.assume.rounds } else { 1.0 };
        let weight = |id| entries.get(&id).map_or(0.0, Usage::weight) * rounds(id);
        let mut visited = self.costliest_path(flow, weight);
        for members in &loops {
            if members.iter().any(|id| visited.contains(id)) {
                visited.extend(members);
            }
        }
        let mut usage = Usage { memory_bytes: self.assume.payload_bytes, ..Usage::default() };
        for &id in flow.states.iter().filter(|id| visited.contains(id)) {
            let entry = entries.remove(&id).unwrap_or_default();
            usage.seconds += entry.seconds * rounds(id);
            usage.add(entry, rounds(id));
        }
        usage
    }

    /// One entry into the state.
    fn state(&self, state: &State) -> Usage {
        let (mut usage, mut iterations) = (Usage::default(), 0.0);
        match &state.kind {
            Kind::Wait(Wait::Seconds(Setting::Fixed(seconds))) => usage.seconds = *seconds as f64,
            Kind::Task(_) | Kind::Wait(_) => usage.seconds = self.assume.task_seconds,
            Kind::Parallel(parallel) => {
                usage.memory_bytes = self.assume.payload_bytes * parallel.branches.len() as f64;
                for branch in parallel.branches.iter().map(|branch| self.flow(branch)) {
                    usage.seconds = usage.seconds.max(branch.seconds);
                    usage.add(branch, 1.0);
                }
            }
            Kind::Map(map) => {
                let constant = map.items.as_ref().and_then(|items| items.as_constant()?.as_array());
                let items = constant.map_or(self.assume.items, |items| items.len() as f64);
                let (count, each) = (child_count(map, items), self.flow(&map.processor));
                let is_inline = map.mode == MapMode::Inline;
                let most = if is_inline { INLINE_CONCURRENCY } else { DISTRIBUTED_CONCURRENCY };
                let at_once = fixed(&map.max_concurrency).unwrap_or(most).min(most);
                usage.seconds = each.seconds * (count / at_once as f64).ceil();
                if is_inline {
                    (iterations, usage.memory_bytes) = (count, self.assume.payload_bytes * count);
                    usage.add(each, count);
                } else {
                    usage.children.push(Children::new(self.definition, &state.name, count, each));
                }
            }
            _ => {}
        }
        let used = StateUsage { entries: 1.0, retries: 0.0, iterations, seconds: usage.seconds };
        usage.states.insert(state.name.to_string(), used);
        usage
    }

    /// The states of the heaviest path that repeats none, to a successful end if there is one.
    fn costliest_path(&self, flow: &Flow, weight: impl Fn(StateId) -> f64) -> HashSet<StateId> {
        // For each finished state: whether its best path succeeds, that path's weight, and its next state.
        let mut best: HashMap<StateId, (bool, u64, Option<StateId>)> = HashMap::new();
        let mut seen = HashSet::from([flow.start]);
        let mut stack = vec![(flow.start, self.definition[flow.start].onward())];
        while let Some((id, onward)) = stack.last_mut() {
            if let Some(next) = onward.find(|&next| seen.insert(next)) {
                stack.push((next, self.definition[next].onward()));
                continue;
            }
            let state = &self.definition[*id];
            let ends_well = state.onward().next().is_none() && !matches!(state.kind, Kind::Fail(_));
            let ways = state
                .onward()
                .filter_map(|next| best.get(&next).map(|it| (it.0, it.1, Some(next))));
            let (succeeds, rest, next) = ways.max().unwrap_or((ends_well, 0, None));
            best.insert(*id, (succeeds, rest.saturating_add(weight(*id) as u64), next));
            stack.pop();
        }
        std::iter::successors(Some(flow.start), |id| best.get(id)?.2).collect()
    }
}
