//! Turns waypoints into arrows that keep clear of boxes and labels.
//!
//! An arrow is placed with one point in each row that it crosses, and straight lines between those cut
//! the corners of tall neighbours. Here an arrow runs straight down through the whole height of a
//! row and moves sideways only in the empty space between rows.

use std::collections::BTreeMap;

use super::shapes::{Link, Point, Rect};

/// The distance between the ends of arrows on one side of a box, where there is room.
const PORT_GAP: f64 = 18.0;
const LOOP_HEIGHT: f64 = 20.0;

/// Replaces each arrow's points. Consecutive points are then joined by an S-curve.
pub(super) fn straighten(boxes: &[Rect], links: &mut [Link]) {
    let mut rows = Rows::default();
    boxes.iter().for_each(|&rect| rows.add(rect));
    links
        .iter()
        .filter(|(_, _, arrow)| !arrow.lines.is_empty())
        .for_each(|(_, _, arrow)| rows.add(arrow.label));

    // The arrows that meet each box's top or bottom, with where they come from.
    let mut sides: BTreeMap<(usize, bool), Vec<(f64, usize)>> = BTreeMap::new();
    for (number, (from, to, arrow)) in links.iter().enumerate() {
        if let (true, [_, first, ..], [.., last, _]) =
            (from != to, &arrow.points[..], &arrow.points[..])
        {
            let down = boxes[*from].y < boxes[*to].y;
            sides.entry((*from, down)).or_default().push((first.0, number));
            sides.entry((*to, !down)).or_default().push((last.0, number));
        }
    }
    let mut ports = BTreeMap::new();
    for ((place, bottom), mut arrivals) in sides {
        arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rect = boxes[place];
        let gap = PORT_GAP.min(rect.width * 0.7 / arrivals.len() as f64);
        // An arrow that is in line with the box keeps the middle, so that it stays straight.
        let in_line = arrivals.iter().position(|arrival| (arrival.0 - rect.centre().0).abs() < 1.0);
        let middle = (arrivals.len() - 1) as f64 / 2.0;
        let middle = in_line
            .map(|at| at as f64)
            .filter(|at| ((at - middle).abs() + middle) * gap < rect.width / 2.0 - 8.0)
            .unwrap_or(middle);
        for (order, (_, number)) in arrivals.into_iter().enumerate() {
            let x = rect.centre().0 + (order as f64 - middle) * gap;
            ports.insert((number, place), (x, if bottom { rect.bottom() } else { rect.y }));
        }
    }

    for (number, (from, to, arrow)) in links.iter_mut().enumerate() {
        let (source, target) = (boxes[*from], boxes[*to]);
        let (Some(&first), Some(&last)) = (ports.get(&(number, *from)), ports.get(&(number, *to)))
        else {
            arrow.points = self_loop(source, arrow.label);
            continue;
        };
        let sign = (last.1 - first.1).signum();
        let edge = |y: f64, side: f64| y + side * sign * rows.reach(y);
        let mut points = vec![first, (first.0, edge(source.centre().1, 1.0))];
        for &(x, y) in &arrow.points[1..arrow.points.len() - 1] {
            if rows.reach(y) > 0.0 {
                points.extend([(x, edge(y, -1.0)), (x, edge(y, 1.0))]);
            }
        }
        points.extend([(last.0, edge(target.centre().1, -1.0)), last]);
        points.dedup();
        arrow.points = points;
    }
}

/// Out of the right side, to the label that was placed there, and back.
fn self_loop(rect: Rect, label: Rect) -> Vec<Point> {
    let (side, y) = (rect.right(), rect.centre().1);
    let far = label.centre().0.max(side + LOOP_HEIGHT);
    let rise = (LOOP_HEIGHT / 2.0).max(label.height / 2.0 + 4.0).min(rect.height / 2.0 - 4.0);
    vec![(side, y + rise), (far, y + rise), (far, y - rise), (side, y - rise)]
}

/// How far the tallest thing in each row reaches from the row's centre line.
#[derive(Default)]
struct Rows(BTreeMap<i64, f64>);

impl Rows {
    fn add(&mut self, rect: Rect) {
        let reach = self.0.entry(Self::key(rect.centre().1)).or_default();
        *reach = reach.max(rect.height / 2.0);
    }

    fn reach(&self, y: f64) -> f64 {
        self.0.get(&Self::key(y)).copied().unwrap_or(0.0)
    }

    fn key(y: f64) -> i64 {
        (y * 4.0).round() as i64
    }
}
