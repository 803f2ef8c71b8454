//! Amounts as areas, by the squarified layout of Bruls, Huizing and van Wijk.

use maud::{Markup, html};

use super::percent;

/// The shape for which tiles are made square: that of the chart in a window of ordinary width.
const CANVAS: Rect = Rect { x: 0.0, y: 0.0, width: 1100.0, height: 320.0 };
const CHARACTER_WIDTH: f64 = 7.6;
/// A tile this large keeps its label on a phone, where the chart is a third as wide.
const ROOMY_WIDTH: f64 = 150.0;
const ROOMY_HEIGHT: f64 = 50.0;

pub(crate) struct Tile<'a> {
    pub name: &'a str,
    pub amount: u64,
    /// The amount in words.
    pub caption: String,
    pub class: &'static str,
    pub href: Option<String>,
}

#[derive(Clone, Copy, Debug)]
struct Rect {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

/// Draws tiles in the order given, which looks best from large to small. None may be of size zero.
pub(crate) fn treemap(label: &str, tiles: &[Tile]) -> Markup {
    let amounts: Vec<_> = tiles.iter().map(|tile| tile.amount as f64).collect();
    html! {
        svg.treemap role="group" aria-label=(label) {
            @for (tile, rect) in tiles.iter().zip(squarify(&amounts, CANVAS)) {
                @let room = ((rect.width - 16.0) / CHARACTER_WIDTH) as usize;
                @let shape = html! {
                    svg.(tile.class).roomy[rect.width >= ROOMY_WIDTH && rect.height >= ROOMY_HEIGHT] x=(percent(rect.x / CANVAS.width)) y=(percent(rect.y / CANVAS.height))
                        width=(percent(rect.width / CANVAS.width)) height=(percent(rect.height / CANVAS.height)) {
                        title { (tile.name) ": " (tile.caption) }
                        rect width="100%" height="100%" rx="5" {}
                        @if room >= 5 && rect.height >= 28.0 {
                            text x="10" y="20" { (abridge(tile.name, room)) }
                            @if rect.height >= 46.0 && tile.caption.len() <= room { text x="10" y="36" { (tile.caption) } }
                        }
                    }
                };
                // The table below has the same links, so the keyboard need not pass them twice.
                @if let Some(href) = &tile.href { a href=(href) aria-label=(tile.name) tabindex="-1" { (shape) } } @else { (shape) }
            }
        }
    }
}

/// Drops the middle of a name, since siblings often differ only at one end.
fn abridge(name: &str, room: usize) -> String {
    let (length, tail) = (name.chars().count(), room / 2);
    if length <= room {
        return name.into();
    }
    name.chars()
        .take(room - tail - 1)
        .chain(['…'])
        .chain(name.chars().skip(length - tail))
        .collect()
}

fn squarify(amounts: &[f64], mut free: Rect) -> Vec<Rect> {
    let scale = free.width * free.height / amounts.iter().sum::<f64>();
    let areas: Vec<_> = amounts.iter().map(|amount| amount * scale).collect();
    let mut rects = Vec::with_capacity(areas.len());
    let mut rest = areas.as_slice();
    while !rest.is_empty() {
        let side = free.width.min(free.height).max(f64::EPSILON);
        let gets_worse = |&length: &usize| {
            worst_ratio(&rest[..=length], side) > worst_ratio(&rest[..length], side)
        };
        let (row, others) = rest.split_at((1..rest.len()).find(gets_worse).unwrap_or(rest.len()));
        let depth = row.iter().sum::<f64>() / side;
        let upright = free.width >= free.height;
        let mut along = 0.0;
        for length in row.iter().map(|area| area / depth) {
            rects.push(match upright {
                true => Rect { y: free.y + along, width: depth, height: length, ..free },
                false => Rect { x: free.x + along, width: length, height: depth, ..free },
            });
            along += length;
        }
        free = match upright {
            true => Rect { x: free.x + depth, width: free.width - depth, ..free },
            false => Rect { y: free.y + depth, height: free.height - depth, ..free },
        };
        rest = others;
    }
    rects
}

/// How far from square the least square tile is, when `row` is laid along `side`.
fn worst_ratio(row: &[f64], side: f64) -> f64 {
    let square = (row.iter().sum::<f64>() / side).powi(2);
    row.iter().map(|area| (area / square).max(square / area)).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_have_their_share_and_do_not_overlap() {
        for count in 1..40_u32 {
            let amounts: Vec<_> =
                (1..=count).map(|n| f64::from(n * 7919 % 101 + 1).powi(2)).collect();
            let rects = squarify(&amounts, CANVAS);
            let unit = CANVAS.width * CANVAS.height / amounts.iter().sum::<f64>();
            for (place, a) in rects.iter().enumerate() {
                assert!((a.width * a.height - amounts[place] * unit).abs() < 1e-3);
                assert!(
                    a.x + a.width < CANVAS.width + 1e-3 && a.y + a.height < CANVAS.height + 1e-3
                );
                for b in &rects[..place] {
                    let wide = (a.x + a.width).min(b.x + b.width) - a.x.max(b.x);
                    let tall = (a.y + a.height).min(b.y + b.height) - a.y.max(b.y);
                    assert!(wide < 1e-6 || tall < 1e-6, "{a:?} overlaps {b:?}");
                }
            }
        }
    }
}
