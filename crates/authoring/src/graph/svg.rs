//! A drawing as SVG. Shapes carry plain colours too, for viewers that ignore the stylesheet.

use std::fmt::Write;

use maud::{Markup, PreEscaped, html};

use super::flow::Kind;
use super::layout::{Drawing, INDENT, NAME_LINE, NAME_SIZE, Node, PADDING, SMALL_LINE, SMALL_SIZE};
use super::shapes::{Arrow, Point, Rect};
use super::{Marks, Outcome};

/// The stylesheet of drawings, which a page that holds [`Drawing::element`] must load.
pub const STYLE: &str = include_str!("style.css");

const HEAD: f64 = 6.0;
const LINE_COLOUR: &str = "#7d8594";

impl Drawing {
    /// A file that stands alone, and follows its viewer's light or dark theme.
    pub fn document(&self, marks: Option<&Marks>) -> String {
        let content = html! {
            style { (PreEscaped(STYLE)) ":root { color-scheme: light dark }" }
            rect.paper width="100%" height="100%" rx="8" fill="#fff" {}
            (self.arrows_over(html! { @for node in &self.nodes { (state(node, marks, false)) } }, marks))
        };
        self.frame(marks, content).into_string()
    }

    /// An element for a web page, in which each state leads to `link(name)` if there is one.
    pub fn element(
        &self,
        marks: Option<&Marks>,
        selected: Option<&str>,
        link: impl Fn(&str) -> Option<String>,
    ) -> Markup {
        let states = html! {
            @for node in &self.nodes {
                @let shape = state(node, marks, selected == Some(&node.name));
                @if let Some(href) = link(&node.name) { a href=(href) data-swap { (shape) } } @else { (shape) }
            }
        };
        self.frame(marks, self.arrows_over(states, marks))
    }

    fn frame(&self, marks: Option<&Marks>, content: Markup) -> Markup {
        let (width, height) = (self.width.ceil(), self.height.ceil());
        html! {
            svg.flow.traced[marks.is_some()] xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } font-family="system-ui, sans-serif"
                role="group" aria-label="Workflow graph" { (content) }
        }
    }

    fn arrows_over(&self, states: Markup, marks: Option<&Marks>) -> Markup {
        html! {
            (states)
            @for (word, rect) in &self.terminals {
                g.terminal { (rounded(*rect, rect.height / 2.0, "#eceef2", "none")) (centred(*rect, &[word])) }
            }
            @for arrow in &self.arrows {
                g.arrow.catch[arrow.catch].taken[marks.is_some_and(|marks| was_taken(arrow, marks))] {
                    path.line d=(curve(&arrow.points)) fill="none" stroke=(LINE_COLOUR) {}
                    path.head d=(head(&arrow.points)) fill=(LINE_COLOUR) {}
                    @if let (None, Some(&(x, y))) = (&arrow.from, arrow.points.first()) {
                        circle.head cx=(tenths(x)) cy=(tenths(y)) r="2.5" fill=(LINE_COLOUR) {}
                    }
                    @if !arrow.lines.is_empty() {
                        g.label { (rounded(arrow.label, 4.0, "#fff", "none")) (centred(arrow.label, &arrow.lines)) }
                    }
                }
            }
        }
    }
}

fn was_taken(arrow: &Arrow, marks: &Marks) -> bool {
    match (&arrow.from, &arrow.to) {
        (Some(from), Some(to)) => marks.took(from, to),
        (None, Some(first)) => marks.outcome(first).is_some(),
        (Some(last), None) => marks.outcome(last) == Some(Outcome::Succeeded),
        (None, None) => false,
    }
}

fn state(node: &Node, marks: Option<&Marks>, selected: bool) -> Markup {
    let Rect { x, y, .. } = node.rect;
    let mark = marks.and_then(|marks| marks.states.get(node.name.as_str()));
    let outcome = mark.map(|(outcome, _)| outcome.as_str());
    let baseline = |line: usize| tenths(y + PADDING + NAME_SIZE + line as f64 * NAME_LINE);
    let group = node.rect.height > node.header;
    html! {
        g.state.(node.kind.as_str()).(outcome.unwrap_or("idle")).group[group].selected[selected] {
            @if let Some(outcome) = outcome { title { (node.lines.join(" ")) ": " (outcome) } }
            (rounded(node.rect, 8.0, "#fff", LINE_COLOUR))
            path.icon d=(mark.and_then(|mark| outcome_icon(mark.0)).unwrap_or(icon(node.kind))) fill="none" stroke=(LINE_COLOUR)
                transform={ "translate(" (tenths(x + 12.0)) " " (tenths(y + node.header / 2.0 - 8.0)) ")" } {}
            @for (number, line) in node.lines.iter().enumerate() {
                text.name x=(tenths(x + INDENT)) y=(baseline(number)) font-size=(NAME_SIZE) { (line) }
            }
            text.detail x=(tenths(x + INDENT)) y=(baseline(node.lines.len()) - 2.0) font-size=(SMALL_SIZE) { (node.detail) }
            @if let Some((_, visits @ 2..)) = mark {
                @let count = format!("×{visits}");
                @let width = super::text::width(&count, SMALL_SIZE) + PADDING;
                @let badge = Rect { x: node.rect.right() - width + 6.0, y: y - 8.0, width, height: 16.0 };
                g.visits { (rounded(badge, 8.0, "#eceef2", "none")) (centred(badge, &[count])) }
            }
        }
    }
}

/// Strokes on a 16 by 16 grid.
fn icon(kind: Kind) -> &'static str {
    match kind {
        Kind::Task => "M9 1 3 9h4.5L7 15l6-8H8.5z",
        Kind::Choice => "M8 1l7 7-7 7-7-7z",
        Kind::Wait => "M8 1.5a6.5 6.5 0 1 0 .01 0M8 4.5V8l2.5 1.5",
        Kind::Parallel => "M3 2v12M8 2v12M13 2v12",
        Kind::Map => "M2 6h8v8H2zM6 6V2h8v8h-4",
        Kind::Succeed => "M2.5 8.5l4 4 7-9",
        Kind::Fail => "M3 3l10 10M13 3 3 13",
        Kind::Pass => "M2 8h12M9 3l5 5-5 5",
    }
}

/// An outcome has a shape as well as a colour, for those who cannot tell the colours apart.
fn outcome_icon(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Succeeded => Some(icon(Kind::Succeed)),
        Outcome::Failed => Some(icon(Kind::Fail)),
        Outcome::Caught => Some("M8 1.5 15 14H1zM8 6v3.5M8 11.5v.3"),
        Outcome::Aborted => Some("M3 3h10v10H3z"),
        Outcome::Running => None,
    }
}

fn rounded(rect: Rect, radius: f64, fill: &str, stroke: &str) -> Markup {
    html! {
        rect x=(tenths(rect.x)) y=(tenths(rect.y)) width=(tenths(rect.width)) height=(tenths(rect.height))
            rx=(radius) fill=(fill) stroke=(stroke) {}
    }
}

fn centred(rect: Rect, lines: &[impl AsRef<str>]) -> Markup {
    let (x, y) = rect.centre();
    let first = y - (lines.len() as f64 - 1.0) * SMALL_LINE / 2.0 + SMALL_SIZE * 0.35;
    html! {
        @for (number, line) in lines.iter().enumerate() {
            text x=(tenths(x)) y=(tenths(first + number as f64 * SMALL_LINE)) font-size=(SMALL_SIZE) text-anchor="middle" {
                (line.as_ref())
            }
        }
    }
}

/// The unit vector in which an arrow arrives: along its last row if it is a loop, else up or down.
fn heading(points: &[Point]) -> Point {
    match points {
        [.., before, last] if (before.1 - last.1).abs() < 0.01 => {
            ((last.0 - before.0).signum(), 0.0)
        }
        [.., before, last] => (0.0, (last.1 - before.1).signum()),
        _ => (0.0, 1.0),
    }
}

/// The line, which stops where the head begins.
fn curve(points: &[Point]) -> String {
    let (dx, dy) = heading(points);
    let mut path = String::new();
    let mut previous: Option<Point> = None;
    for (number, &(x, y)) in points.iter().enumerate() {
        let short = if number + 1 == points.len() { HEAD } else { 0.0 };
        let (x, y) = (tenths(x - dx * short), tenths(y - dy * short));
        // Writing to a string cannot fail.
        let _ = match previous.replace((x, y)) {
            None => write!(path, "M{x} {y}"),
            Some((from_x, _)) if from_x == x => write!(path, "V{y}"),
            Some((from_x, from_y)) => {
                let middle = tenths((from_y + y) / 2.0);
                write!(path, "C{from_x} {middle} {x} {middle} {x} {y}")
            }
        };
    }
    path
}

fn head(points: &[Point]) -> String {
    let (x, y) = points.last().copied().unwrap_or_default();
    let (dx, dy) = heading(points);
    let corner = |side: f64| {
        format!("{} {}", tenths(x - dx * HEAD + dy * side), tenths(y - dy * HEAD + dx * side))
    };
    format!("M{} {}L{}L{}z", tenths(x), tenths(y), corner(3.5), corner(-3.5))
}

fn tenths(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}
