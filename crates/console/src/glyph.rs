//! Small icons, drawn in the colour of the text around them.

use maud::{Markup, Render, html};

#[derive(Clone, Copy)]
pub(crate) enum Glyph {
    Check,
    Cross,
    Clock,
    Stop,
    Spinner,
    Warning,
    Play,
    Again,
    Plus,
    Minus,
    Frame,
    Folder,
    File,
    Download,
    Theme,
    Person,
}

impl Render for Glyph {
    fn render(&self) -> Markup {
        let strokes = match self {
            Self::Person => "M8 2.5a2.5 2.5 0 1 0 .01 0M3 14a5 4.5 0 0 1 10 0",
            Self::Check => "M3 8.5l3.5 3.5L13 4.5",
            Self::Cross => "M4 4l8 8M12 4l-8 8",
            Self::Clock => "M8 2a6 6 0 1 0 .01 0M8 5v3l2 1.5",
            Self::Stop => "M4 4h8v8H4z",
            Self::Spinner => "M8 2a6 6 0 1 1-6 6",
            Self::Warning => "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1",
            Self::Play => "M4.5 3v10L13 8z",
            Self::Again => "M13.5 8.5a5.5 5.5 0 1 1-1.6-4.4L13.5 5.5M13.5 2v3.5H10",
            Self::Plus => "M8 3v10M3 8h10",
            Self::Minus => "M3 8h10",
            Self::Frame => "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
            Self::Folder => "M2 3.5h4L7.5 5H14v8H2z",
            Self::File => "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
            Self::Download => "M8 2.5V10M5 7.5l3 3 3-3M3 13.5h10",
            Self::Theme => "M13.5 9.5a5.8 5.8 0 1 1-7-7 4.9 4.9 0 0 0 7 7z",
        };
        html! { svg.glyph viewBox="0 0 16 16" aria-hidden="true" { path d=(strokes) {} } }
    }
}
