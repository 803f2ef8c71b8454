//! A diagnostic placed in a file.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use super::syntax::Span;
use crate::{Code, Diagnostic, Severity};

/// How much of a long line is shown on each side of a problem's start, in bytes.
const EXCERPT_REACH: usize = 100;

/// A [`Diagnostic`] with its place in a file.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    pub pointer: String,
    /// The line, or the part of it near the problem.
    pub excerpt: String,
    #[serde(skip)]
    highlight: Span,
}

impl Problem {
    /// Places diagnostics in a file's text, which is read once for all of them, and orders them so.
    pub(super) fn all(file: &str, text: &str, mut found: Vec<(Span, Diagnostic)>) -> Vec<Self> {
        found.sort_by_key(|(span, _)| span.start);
        let (mut read, mut line, mut column) = (0, 1, 1);
        let place = |(span, diagnostic): (Span, Diagnostic)| {
            let start = text.floor_char_boundary(span.start);
            for character in text[std::mem::replace(&mut read, start)..start].chars() {
                (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            Self::new(file, text, start..span.end, (line, column), diagnostic)
        };
        found.into_iter().map(place).collect()
    }

    fn new(
        file: &str,
        text: &str,
        span: Span,
        (line, column): (usize, usize),
        diagnostic: Diagnostic,
    ) -> Self {
        let start = span.start;
        let from = text.floor_char_boundary(start.saturating_sub(EXCERPT_REACH));
        let from = text[from..start].rfind('\n').map_or(from, |newline| from + newline + 1);
        let to = text.floor_char_boundary(start + EXCERPT_REACH);
        let to = text[start..to].find('\n').map_or(to, |length| start + length);
        let end = text.ceil_char_boundary(span.end).clamp(start, to);
        let Diagnostic { code, message, pointer, help, .. } = diagnostic;
        Self {
            severity: code.severity(),
            code,
            message,
            help,
            file: file.to_owned(),
            line,
            column,
            pointer,
            excerpt: text[from..to].to_owned(),
            highlight: start - from..end - from,
        }
    }

    /// The problem with its source excerpt, for a terminal.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        // The renderer makes control characters harmless in the title and the source only.
        let plain = |text: &str| text.replace(char::is_control, "\u{fffd}");
        let excerpt = Snippet::source(&self.excerpt)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.highlight.clone()));
        // The renderer works out the column from the excerpt, so a cut one needs it given.
        let is_cut = self.excerpt[..self.highlight.start].chars().count() + 1 != self.column;
        let origin = Origin::path(plain(&self.file)).line(self.line).char_column(self.column);
        let group = Group::with_title(level.primary_title(&self.message).id(self.code.to_string()))
            .elements(is_cut.then_some(origin))
            .element(excerpt.path((!is_cut).then(|| plain(&self.file))))
            .elements(self.help.iter().map(|help| Level::HELP.message(plain(help))));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}
