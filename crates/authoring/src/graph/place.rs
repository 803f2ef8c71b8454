//! Positions the boxes, labels and waypoints of one flow.

use super::order;
use super::shapes::{Arrow, Link, Rect};

const BOX_GAP: f64 = 28.0;
const ARROW_GAP: f64 = 16.0;
const ROW_GAP: f64 = 30.0;
/// Extra height around a label, in which its arrow bends.
const BEND_ROOM: f64 = 16.0;

/// The width and height that an arrow needs where its label is.
fn label_room(arrow: &Arrow) -> (f64, f64) {
    let bend = if arrow.lines.is_empty() { 0.0 } else { BEND_ROOM };
    (arrow.label.width, arrow.label.height + bend)
}

/// The room for a box, or for an arrow where it passes a layer.
#[derive(Default)]
struct Slot {
    /// Boxes are in the even layers, and labels in the odd ones.
    layer: usize,
    width: f64,
    height: f64,
    /// The slots of the layer above that lead here.
    above: Vec<usize>,
    /// The greatest stays in line when several want one place: that with the most rows below it.
    claim: usize,
    centre: (f64, f64),
}

/// Puts each box under those that lead to it, in one pass from the top row down.
pub(super) fn in_rows(boxes: &mut [Rect], links: &mut [Link], rows: &[usize]) {
    let slot = |(rect, row): (&Rect, &usize)| Slot {
        layer: 2 * row,
        width: rect.width + BOX_GAP,
        height: rect.height,
        ..Slot::default()
    };
    let mut slots: Vec<_> = boxes.iter().zip(rows).map(slot).collect();
    let mut downward: Vec<_> =
        links.iter().filter(|(from, to, _)| rows[*from] < rows[*to]).collect();
    downward.sort_by_key(|(from, ..)| rows[*from]);
    for &&(from, to, _) in downward.iter().rev() {
        slots[from].claim = slots[from].claim.max(slots[to].claim + 2);
    }

    // For each arrow, its waypoints from the top down; or how far beside its box a loop's label is.
    let mut ways = Vec::new();
    for (from, to, arrow) in &*links {
        let ((width, height), first) = (label_room(arrow), slots.len());
        let (upper, lower) = if rows[*from] < rows[*to] { (*from, *to) } else { (*to, *from) };
        let beside = (slots[upper].width + width) / 2.0;
        if from == to {
            slots[upper].width += 2.0 * (width + ARROW_GAP);
            slots[upper].height = slots[upper].height.max(height);
        } else {
            let layers = slots[upper].layer + 1..slots[lower].layer;
            let labelled = if upper == *from { layers.start } else { layers.end - 1 };
            let is_spine = upper == *from && layers.len() == 1 && !arrow.catch;
            let claim = if is_spine { slots[lower].claim + 1 } else { 0 };
            let mut above = upper;
            for layer in layers {
                let (width, height) = if layer == labelled { (width, height) } else { (0.0, 0.0) };
                let width = width.max(if is_spine { boxes[lower].width } else { 0.0 }) + ARROW_GAP;
                slots.push(Slot {
                    layer,
                    width,
                    height,
                    above: vec![above],
                    claim,
                    ..Slot::default()
                });
                above = slots.len() - 1;
            }
            slots[lower].above.push(above);
        }
        ways.push((first..slots.len(), beside));
    }

    let mut layers = vec![Vec::new(); 2 * rows.iter().max().unwrap_or(&0) + 1];
    slots.iter().enumerate().for_each(|(number, slot)| layers[slot.layer].push(number));
    let above: Vec<_> = slots.iter().map(|slot| &slot.above[..]).collect();
    let layers = order::untangle(layers, &above);
    let mut top = 0.0;
    for layer in &layers {
        let height = layer.iter().map(|&slot| slots[slot].height).fold(0.0, f64::max);
        spread(&mut slots, layer, top + height / 2.0);
        top += height + ROW_GAP / 2.0;
    }

    boxes.iter_mut().zip(&slots).for_each(|(rect, slot)| *rect = rect.around(slot.centre));
    for ((from, to, arrow), (way, beside)) in links.iter_mut().zip(ways) {
        let (source, target) = (slots[*from].centre, slots[*to].centre);
        let mut points: Vec<_> = slots[way].iter().map(|slot| slot.centre).collect();
        if target.1 < source.1 {
            points.reverse();
        }
        arrow.label =
            arrow.label.around(points.first().copied().unwrap_or((source.0 + beside, source.1)));
        arrow.points = [source].into_iter().chain(points).chain([target]).collect();
    }
}

/// The mean of the places that have the greatest claim.
#[derive(Clone, Copy, Default)]
struct Wish {
    claim: usize,
    sum: f64,
    count: f64,
}

impl Wish {
    fn new(claim: usize, x: f64) -> Self {
        Self { claim, sum: x, count: 1.0 }
    }

    fn and(self, other: Self) -> Self {
        if self.claim != other.claim {
            return std::cmp::max_by_key(self, other, |wish| wish.claim);
        }
        Self { sum: self.sum + other.sum, count: self.count + other.count, ..self }
    }

    fn x(self) -> f64 {
        self.sum / self.count.max(1.0)
    }
}

/// Places a layer's slots near those above them. Slots that would overlap move together, as a run.
fn spread(slots: &mut [Slot], layer: &[usize], y: f64) {
    let wanted = |&slot: &usize| {
        let above =
            slots[slot].above.iter().map(|&it| Wish::new(slots[it].claim, slots[it].centre.0));
        (above.fold(Wish::default(), Wish::and).x(), slot)
    };
    let layer: Vec<_> = layer.iter().map(wanted).collect();

    // Each run's length, and where it wants the layer to begin if no room were left between slots.
    let (mut runs, mut filled) = (Vec::<(usize, Wish)>::new(), 0.0);
    for &(x, slot) in &layer {
        let Slot { width, claim, .. } = slots[slot];
        slots[slot].centre = (filled + width / 2.0, y);
        filled += width;
        let mut run = (1, Wish::new(claim, x - slots[slot].centre.0));
        while let Some(before) = runs.pop_if(|before| before.1.x() > run.1.x()) {
            run = (before.0 + run.0, before.1.and(run.1));
        }
        runs.push(run);
    }
    let shifts = runs.into_iter().flat_map(|(length, wish)| std::iter::repeat_n(wish.x(), length));
    layer.iter().zip(shifts).for_each(|(&(_, slot), shift)| slots[slot].centre.0 += shift);
}
