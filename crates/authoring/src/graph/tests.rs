use serde_json::{Value, json};

use super::layout::Drawing;
use super::shapes::Rect;
use super::{Flow, Format};

fn overlap(a: Rect, b: Rect) -> bool {
    a.right().min(b.right()) - a.x.max(b.x) > 0.5 && a.bottom().min(b.bottom()) - a.y.max(b.y) > 0.5
}

fn contains(outer: Rect, inner: Rect) -> bool {
    outer.x <= inner.x
        && outer.y <= inner.y
        && inner.right() <= outer.right()
        && inner.bottom() <= outer.bottom()
}

/// Boxes and labels are apart, or one is in the body of a Parallel or Map; all are on the page.
fn assert_tidy(drawing: &Drawing, context: &Value) {
    let nodes = drawing.nodes.iter().map(|node| (node.rect, node.header));
    let labels =
        drawing.arrows.iter().filter(|arrow| !arrow.lines.is_empty()).map(|arrow| arrow.label);
    let leaves = labels
        .chain(drawing.terminals.iter().map(|&(_, rect)| rect))
        .map(|rect| (rect, rect.height));
    let boxes: Vec<_> = nodes.chain(leaves).collect();
    let page = Rect { x: 0.0, y: 0.0, width: drawing.width, height: drawing.height };
    for (place, &(rect, _)) in boxes.iter().enumerate() {
        assert!(contains(page, rect), "{rect:?} is off the page in {context}");
        for &(other, header) in &boxes[..place] {
            let body = Rect { y: other.y + header, height: other.height - header, ..other };
            assert!(
                !overlap(rect, other) || contains(body, rect),
                "{rect:?} overlaps {other:?} in {context}"
            );
        }
    }
}

/// Makes up definitions: loops, self-loops, catchers and nesting in any arrangement.
struct Generator {
    seed: u64,
    scopes: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.seed = self
            .seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) as usize % bound
    }

    fn scope(&mut self, depth: usize) -> Value {
        self.scopes += 1;
        let (scope, count) = (self.scopes, 1 + self.below(6));
        let names: Vec<_> =
            (0..count).map(|n| format!("{scope}.{n}{}", " Wide".repeat(self.below(12)))).collect();
        let mut states = serde_json::Map::new();
        for name in &names {
            let [next, other] = [(); 2].map(|()| &names[self.below(count)]);
            let catch = json!([{"ErrorEquals": ["States.ALL"], "Next": other}]);
            let state = match self.below(if depth < 2 { 6 } else { 4 }) {
                0 => json!({"Type": "Pass", "End": true}),
                1 => json!({"Type": "Wait", "Next": next}),
                2 => json!({"Type": "Task", "Next": next, "Catch": catch}),
                3 => {
                    json!({"Type": "Choice", "Default": next, "Choices": [{"Condition": name, "Next": other}]})
                }
                4 => {
                    json!({"Type": "Map", "Next": next, "ItemProcessor": self.scope(depth + 1), "Catch": catch})
                }
                _ => {
                    json!({"Type": "Parallel", "End": true, "Branches": [self.scope(depth + 1), self.scope(depth + 1)]})
                }
            };
            states.insert(name.clone(), state);
        }
        json!({"StartAt": names[0], "States": states})
    }
}

#[test]
fn nothing_overlaps() {
    for seed in 0..60 {
        let definition = Generator { seed, scopes: 0 }.scope(0);
        assert_tidy(&Flow::read(&definition).draw(), &definition);
    }
}

#[test]
fn a_bundle_of_long_arrows_is_cut_short() {
    let task = |n: usize| json!({"Next": (n + 1).to_string(), "Catch": [{"ErrorEquals": ["E"], "Next": "Handler"}]});
    let mut states: serde_json::Map<_, _> = (0..30).map(|n| (n.to_string(), task(n))).collect();
    states.insert("Handler".into(), json!({"Type": "Fail"}));
    let definition = json!({"StartAt": "0", "States": states});
    let drawing = Flow::read(&definition).draw();
    assert_eq!(drawing.terminals.iter().filter(|(name, _)| name == "to Handler").count(), 14);
    assert_tidy(&drawing, &definition);
}

#[test]
fn drafts_draw_as_far_as_they_go() {
    let dangling =
        json!({"StartAt": "No", "States": {"A": {"Next": "Gone"}, "B": {"Type": "Map"}, "C": 1}});
    for (draft, states) in [(json!(null), 0), (json!({"States": {}}), 0), (dangling, 3)] {
        let drawing = Flow::read(&draft).draw();
        assert_eq!(drawing.nodes.len(), states);
        assert_tidy(&drawing, &draft);
    }
}

#[test]
fn names_stay_text() {
    let name = "<b>\"x\"</b>]\u{1}\nclick";
    let flow = Flow::read(&json!({"StartAt": name, "States": {name: {"Type": "Succeed"}}}));
    assert!(
        flow.picture(Format::Svg, None).text.contains("&lt;b&gt;&quot;x&quot;&lt;/b&gt;] click")
    );
    assert!(
        flow.picture(Format::Mermaid, None)
            .text
            .contains("s0([\"#60;b#62;#34;x#34;#60;/b#62;] click\"])")
    );
}

#[test]
fn nothing_overlaps_in_a_large_picture() {
    let mut generator = Generator { seed: 1, scopes: 0 };
    let branches: Vec<_> = (0..150).map(|_| generator.scope(0)).collect();
    let all = json!({"Type": "Parallel", "Branches": branches, "End": true});
    let drawing = Flow::read(&json!({"StartAt": "All", "States": {"All": all}})).draw();
    assert!(drawing.nodes.len() > 1000);
    assert_tidy(&drawing, &json!("150 branches"));
}

#[test]
fn a_long_chain_is_straight_whatever_it_catches() {
    let task = |n: usize| json!({"Next": (n + 1).to_string(), "Catch": [{"ErrorEquals": ["E"], "Next": "Handler"}]});
    let mut states: serde_json::Map<_, _> = (0..20_000).map(|n| (n.to_string(), task(n))).collect();
    states.insert("Handler".into(), json!({"Type": "Fail"}));
    let drawing = Flow::read(&json!({"StartAt": "0", "States": states})).draw();
    let first = drawing.nodes[0].rect.centre().0;
    assert!(drawing.nodes[..19_990].iter().all(|node| (node.rect.centre().0 - first).abs() < 1.0));
    assert!(drawing.width < 1500.0, "{}", drawing.width);
}
