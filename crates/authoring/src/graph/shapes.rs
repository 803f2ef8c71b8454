//! The boxes and arrows that a layout places.

pub(super) type Point = (f64, f64);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn shift(&mut self, (x, y): Point) {
        self.x += x;
        self.y += y;
    }

    pub fn around(self, (x, y): Point) -> Self {
        Self { x: x - self.width / 2.0, y: y - self.height / 2.0, ..self }
    }

    pub fn centre(self) -> Point {
        (self.x + self.width / 2.0, self.y + self.height / 2.0)
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub fn right(self) -> f64 {
        self.x + self.width
    }
}

#[derive(Debug)]
pub(super) struct Arrow {
    /// `None` is the start of a flow.
    pub from: Option<String>,
    /// `None` is the end of the machine.
    pub to: Option<String>,
    pub catch: bool,
    pub points: Vec<Point>,
    pub lines: Vec<String>,
    pub label: Rect,
}

/// An arrow, after the places of the boxes that it leads from and to.
pub(super) type Link = (usize, usize, Arrow);
