//! Where everything goes.
//!
//! No transition leaves its flow, so each flow is laid out alone, innermost first, and a Parallel or
//! Map state is one large node to the flow around it. Boxes therefore nest by construction.

use super::flow::{Flow, Kind, State};
use super::shapes::{Arrow, Point, Rect};
use super::{place, reach, route, text};

pub(super) const NAME_SIZE: f64 = 13.0;
pub(super) const NAME_LINE: f64 = 17.0;
pub(super) const SMALL_SIZE: f64 = 11.0;
pub(super) const SMALL_LINE: f64 = 14.0;
pub(super) const PADDING: f64 = 8.0;
/// The room left of a state's name, for its icon.
pub(super) const INDENT: f64 = 38.0;
const MIN_WIDTH: f64 = 132.0;
const NAME_WRAP: f64 = 230.0;
const LABEL_WRAP: f64 = 190.0;
const MAX_NAME_CHARS: usize = 80;
const INSET: f64 = 16.0;
const BRANCH_GAP: f64 = 24.0;
/// Branches that are wider than this together, and than a square of their area, go on in another row.
const BRANCH_WRAP: f64 = 4000.0;
const MARGIN: f64 = 20.0;
const TERMINAL: Rect = Rect { x: 0.0, y: 0.0, width: 56.0, height: 24.0 };

/// A flow with a place for everything, ready to be written as SVG any number of times.
#[derive(Debug, Default)]
pub struct Drawing {
    pub(super) width: f64,
    pub(super) height: f64,
    /// A state comes before those inside it.
    pub(super) nodes: Vec<Node>,
    pub(super) arrows: Vec<Arrow>,
    /// The start, the end, and the names in which arrows that were cut short end.
    pub(super) terminals: Vec<(String, Rect)>,
}

#[derive(Debug)]
pub(super) struct Node {
    pub name: String,
    pub kind: Kind,
    pub lines: Vec<String>,
    pub detail: String,
    pub rect: Rect,
    /// The height of the text; less than the box's if there are states inside.
    pub header: f64,
}

impl Flow {
    /// Places every state, arrow and label.
    pub fn draw(&self) -> Drawing {
        let inner = arrange(self, true);
        let mut drawing = Drawing {
            width: inner.width + 2.0 * MARGIN,
            height: inner.height + 2.0 * MARGIN,
            ..Drawing::default()
        };
        drawing.absorb(inner, (MARGIN, MARGIN));
        drawing
    }
}

impl Drawing {
    /// Takes in the parts of `other`, moved by `offset`.
    fn absorb(&mut self, mut other: Self, offset: Point) {
        let nodes = other.nodes.iter_mut().map(|node| &mut node.rect);
        nodes
            .chain(other.terminals.iter_mut().map(|(_, rect)| rect))
            .for_each(|rect| rect.shift(offset));
        for arrow in &mut other.arrows {
            arrow.label.shift(offset);
            for point in &mut arrow.points {
                *point = (point.0 + offset.0, point.1 + offset.1);
            }
        }
        self.nodes.append(&mut other.nodes);
        self.arrows.append(&mut other.arrows);
        self.terminals.append(&mut other.terminals);
    }

    /// The same drawing, moved and sized to hold exactly what is in it.
    fn cropped(self) -> Self {
        let boxes = self
            .nodes
            .iter()
            .map(|node| node.rect)
            .chain(self.terminals.iter().map(|&(_, rect)| rect));
        let labels =
            self.arrows.iter().filter(|arrow| !arrow.lines.is_empty()).map(|arrow| arrow.label);
        let corners =
            boxes.chain(labels).flat_map(|rect| [(rect.x, rect.y), (rect.right(), rect.bottom())]);
        let points =
            corners.chain(self.arrows.iter().flat_map(|arrow| arrow.points.iter().copied()));
        let bounds = points.map(|point| (point, point)).reduce(|(low, high), (point, _)| {
            ((low.0.min(point.0), low.1.min(point.1)), (high.0.max(point.0), high.1.max(point.1)))
        });
        let (low, high) = bounds.unwrap_or_default();
        let mut cropped = Self { width: high.0 - low.0, height: high.1 - low.1, ..Self::default() };
        cropped.absorb(self, (-low.0, -low.1));
        cropped
    }
}

/// One state's box, with its branches side by side under its name.
fn draw_state(state: &State) -> Drawing {
    let lines = text::wrap(&text::shorten(&state.name, MAX_NAME_CHARS), NAME_SIZE, NAME_WRAP);
    let text_width = widest(&lines, NAME_SIZE).max(text::width(&state.detail, SMALL_SIZE));
    let header = 2.0 * PADDING + lines.len() as f64 * NAME_LINE + SMALL_LINE;

    let body = side_by_side(state.inner.iter().map(|flow| arrange(flow, false)).collect());
    let width = (INDENT + text_width + PADDING).max(body.width + 2.0 * INSET).max(MIN_WIDTH).ceil();
    let height = header + body.height;

    let rect = Rect { width, height, ..Rect::default() };
    let node = Node {
        name: state.name.clone(),
        kind: state.kind,
        lines,
        detail: state.detail.clone(),
        rect,
        header,
    };
    let mut drawing = Drawing { width, height, nodes: vec![node], ..Drawing::default() };
    let left = (width - body.width) / 2.0;
    drawing.absorb(body, (left, header));
    drawing
}

/// Branches from left to right, with a margin below each.
fn side_by_side(branches: Vec<Drawing>) -> Drawing {
    let area: f64 = branches.iter().map(|branch| branch.width * branch.height).sum();
    let (mut all, mut x, mut y) = (Drawing::default(), 0.0, 0.0);
    for branch in branches {
        if x > BRANCH_WRAP.max(area.sqrt()) {
            (x, y) = (0.0, all.height + BRANCH_GAP);
        }
        let right = x + branch.width;
        (all.width, all.height) = (all.width.max(right), all.height.max(y + branch.height + INSET));
        all.absorb(branch, (x, y));
        x = right + BRANCH_GAP;
    }
    all
}

fn widest(lines: &[String], font_size: f64) -> f64 {
    lines.iter().map(|line| text::width(line, font_size)).fold(0.0, f64::max)
}

/// Lays out one flow. Only the outermost shows its start and end; a branch starts at its box's header.
fn arrange(flow: &Flow, outermost: bool) -> Drawing {
    let states: Vec<_> = flow.states.iter().map(draw_state).collect();
    let (start, end) = (states.len(), states.len() + 1);
    let mut boxes: Vec<_> = states
        .iter()
        .map(|state| Rect { width: state.width, height: state.height, ..Rect::default() })
        .collect();
    boxes.push(if outermost { TERMINAL } else { Rect { width: 1.0, ..Rect::default() } });

    let mut links = Vec::new();
    let mut link = |from: usize, to: usize, catch: bool, labels: &[String]| {
        let name = |place: usize| flow.states.get(place).map(|state| state.name.clone());
        let lines: Vec<_> =
            labels.iter().flat_map(|label| text::wrap(label, SMALL_SIZE, LABEL_WRAP)).collect();
        let mut label = Rect::default();
        if !lines.is_empty() {
            label.width = widest(&lines, SMALL_SIZE) + PADDING;
            label.height = lines.len() as f64 * SMALL_LINE + PADDING / 2.0;
        }
        links.push((
            from,
            to,
            Arrow { from: name(from), to: name(to), catch, points: Vec::new(), lines, label },
        ));
    };
    if let Some(first) = flow.start {
        link(start, first, false, &[]);
    }
    for transition in &flow.transitions {
        link(transition.from, transition.to, transition.catch, &transition.labels);
    }
    let mut terminals = Vec::from_iter(outermost.then(|| (start, "Start".to_owned())));
    if outermost && flow.states.iter().any(|state| state.ends) {
        terminals.push((end, "End".to_owned()));
        boxes.push(TERMINAL);
        (0..start)
            .filter(|&place| flow.states[place].ends)
            .for_each(|place| link(place, end, false, &[]));
    }

    let ends: Vec<_> = links.iter().map(|&(from, to, _)| (from, to)).collect();
    let mut rows = reach::rows(boxes.len(), start, &ends);
    let cuts = reach::too_long(&rows, &ends);
    for ((from, to, arrow), _) in links.iter_mut().zip(cuts).filter(|&(_, cut)| cut) {
        let name = arrow
            .to
            .as_ref()
            .map_or("End".into(), |name| format!("to {}", text::shorten(name, MAX_NAME_CHARS)));
        *to = boxes.len();
        boxes.push(Rect { width: text::width(&name, SMALL_SIZE) + 3.0 * PADDING, ..TERMINAL });
        rows.push(rows[*from] + 1);
        terminals.push((*to, name));
    }

    place::in_rows(&mut boxes, &mut links, &rows);
    route::straighten(&boxes, &mut links);

    let terminals = terminals.into_iter().map(|(place, name)| (name, boxes[place])).collect();
    let mut drawing = Drawing { terminals, ..Drawing::default() };
    for (state, rect) in states.into_iter().zip(&boxes) {
        drawing.absorb(state, (rect.x, rect.y));
    }
    drawing.arrows.extend(links.into_iter().map(|(_, _, arrow)| arrow));
    drawing.cropped()
}
