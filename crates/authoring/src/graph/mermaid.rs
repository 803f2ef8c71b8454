//! A flow as a Mermaid flowchart, which GitHub and many wikis draw in place.

use super::flow::{Flow, Kind};
use super::{Marks, Outcome, text};

const COLOURS: [(Outcome, &str); 5] = [
    (Outcome::Succeeded, "#16794a"),
    (Outcome::Aborted, "#566070"),
    (Outcome::Caught, "#c77c0e"),
    (Outcome::Failed, "#c22f36"),
    (Outcome::Running, "#2f55d4"),
];

impl Flow {
    /// The flowchart's source.
    pub fn mermaid(&self, marks: Option<&Marks>) -> String {
        let mut lines = vec!["flowchart TD".to_owned()];
        self.chart("s", 1, marks, &mut lines);
        if let Some(first) = self.start {
            lines.push(format!("  start([Start]) --> s{first}"));
        }
        let last = self.states.iter().enumerate().filter(|(_, state)| state.ends);
        lines.extend(last.map(|(place, _)| format!("  s{place} --> finish([End])")));
        if marks.is_some() {
            let class = |(outcome, colour): (Outcome, &str)| {
                format!("  classDef {} stroke:{colour},stroke-width:3px", outcome.as_str())
            };
            lines.extend(COLOURS.map(class));
        }
        lines.join("\n")
    }

    /// States are known by their places, since a name can be any text, Mermaid's keywords included.
    fn chart(&self, prefix: &str, depth: usize, marks: Option<&Marks>, lines: &mut Vec<String>) {
        let indent = "  ".repeat(depth);
        for (place, state) in self.states.iter().enumerate() {
            let (id, name) = (format!("{prefix}{place}"), escape(&state.name));
            if state.inner.is_empty() {
                let (open, close) = match state.kind {
                    Kind::Choice => ("{", "}"),
                    Kind::Succeed | Kind::Fail => ("([", "])"),
                    _ => ("(", ")"),
                };
                lines.push(format!("{indent}{id}{open}\"{name}\"{close}"));
            } else {
                lines.push(format!("{indent}subgraph {id}[\"{name} ({})\"]", state.detail));
                lines.push(format!("{indent}  direction TB"));
                for (branch, flow) in state.inner.iter().enumerate() {
                    flow.chart(&format!("{id}_{branch}_"), depth + 1, marks, lines);
                }
                lines.push(format!("{indent}end"));
            }
            if let Some(outcome) = marks.and_then(|marks| marks.outcome(&state.name)) {
                lines.push(format!("{indent}class {id} {}", outcome.as_str()));
            }
        }
        for transition in &self.transitions {
            let arrow = if transition.catch { "-.->" } else { "-->" };
            let label = transition
                .labels
                .iter()
                .map(|label| escape(label))
                .collect::<Vec<_>>()
                .join("<br>");
            let label = if label.is_empty() { label } else { format!("|\"{label}\"|") };
            lines.push(format!(
                "{indent}{prefix}{} {arrow}{label} {prefix}{}",
                transition.from, transition.to
            ));
        }
    }
}

/// Writes as entity codes whatever Mermaid would read as syntax, Markdown, maths or HTML.
fn escape(label: &str) -> String {
    let code = |c: char| {
        if "\"#%&<>`$*_\\|:".contains(c) { format!("#{};", u32::from(c)) } else { c.to_string() }
    };
    let line = text::shorten(label, usize::MAX);
    // Mermaid cannot parse an empty label.
    if line.is_empty() { "#160;".to_owned() } else { line.chars().map(code).collect() }
}
