//! Corrected functions, partial conversion and the sandbox must not change what an expression gives.

use dandori_asl::Environment;
use jsonata_core::evaluator::{Context, Evaluator};
use jsonata_core::value::JValue;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::{World, try_jsonata};

const SOURCES: &str = "$states.input $states.input.rows $states.input.one $states.input.nest $states.input.rows.t \
    $states.input.rows[0] $states.input.none $v [1,[2]] [[1]] 1 'x'";
/// Those that need a context value.
const RELATIVE: &str = "a t rows one $ t[0] t[] $v $states.input.one";
/// `E` is an expression, and `R` one with a context value.
const FORMS: &str = "E.R E.R E.R E.(R) E[R] E[0] E[] E.R[] E.R[0] E.[R] E.[R,[R]] E.{'k':R} E{'k':R} E.* E.** E^(a) \
    [E] [E,E] [E,[E],1..2,E] {'k':E} (E) E=E E&E E?E:E $append(E,E) $count(E) $distinct(E) $string(E) $keys(E) \
    $join(E,'-') $map(E,function($v){E}) $filter(E,function($v){E}) E~>$map(function($v){E}) E~>$append(E) \
    ($v:=E;E) E@$v.R E#$v.R E.t.%.R E.$append(R,R) E.$v.R E.$v[R] E[0].R E[R]^(a) E.$map(R,function($v){R})[0]";

fn pick(choices: &'static str, random: &mut Xoshiro256PlusPlus) -> &'static str {
    choices.split_whitespace().collect::<Vec<_>>().choose(random).unwrap()
}

fn generate(depth: usize, relative: bool, random: &mut Xoshiro256PlusPlus) -> String {
    if depth == 0 {
        return pick(if relative { RELATIVE } else { SOURCES }, random).to_owned();
    }
    let mut first = true;
    let parts = pick(FORMS, random).chars().map(|c| match c {
        'E' if std::mem::take(&mut first) => generate(depth - 1, relative, random),
        'E' | 'R' => generate((depth - 1) / 2, relative || c == 'R', random),
        _ => c.to_string(),
    });
    parts.collect()
}

fn plainly(text: &str, input: &Value) -> Option<JValue> {
    let mut context = Context::new();
    context.bind(
        "states".to_owned(),
        json!({"input": input, "context": World::new().context(true)}).into(),
    );
    let tree = jsonata_core::parser::parse(text).ok()?;
    Evaluator::with_context(context)
        .evaluate(&tree, &JValue::Undefined)
        .ok()
        .filter(|it| !it.is_undefined())
}

#[test]
fn expressions_give_what_the_library_alone_gives() {
    let input = json!({"one": [1], "nest": [[1, 2], [[3]]], "rows": [{"a": 2, "t": ["x", "y"]}, {"a": 1, "t": ["x"]}]});
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let (mut compared, mut different) = (0, Vec::new());
    for round in 0..2500 {
        let text =
            format!("($v := $states.input.rows; {})", generate(1 + round % 3, false, &mut random));
        let Some(ours) = try_jsonata(&text, &input) else { continue };
        let [ours, theirs] = [ours.ok().map(JValue::from), plainly(&text, &input)]
            .map(|it| it.as_ref().map(Value::from));
        compared += usize::from(theirs.is_some());
        if ours != theirs {
            different.push(format!(
                "{text} gave {:.60}, not {:.60}",
                json!(ours).to_string(),
                json!(theirs).to_string()
            ));
        }
    }
    different.sort_by_key(|text| (text.len(), text.clone()));
    different.dedup();
    assert!(
        different.is_empty(),
        "{} differ:\n{}",
        different.len(),
        different[..different.len().min(40)].join("\n")
    );
    assert!(compared > 1000);
}

#[test]
fn operators_on_scalars_give_what_they_give_in_any_other_expression() {
    const OPERANDS: &str = "$states.input.n $states.input.zero $states.input.o.half $states.input.text \
        $states.input.no $states.input.nil $states.input.none $states.input.one $states.input.rows.a 3 'x' true";
    const OPERATORS: &str = "+ - * / % & = != < <= > >= and or";
    let input = json!({"n": 7, "zero": 0, "o": {"half": 0.5}, "text": "é", "no": false, "nil": null, "one": [1], "rows": [{"a": 2}]});
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..1500 {
        let [a, b, c] = [(); 3].map(|()| pick(OPERANDS, random));
        let [first, second] = [(); 2].map(|()| pick(OPERATORS, random));
        for text in
            [format!("({a} {first} {b}) {second} {c}"), format!("{a} {first} {b} ? -{c} : {a}")]
        {
            // A binding sends an expression the ordinary way.
            let ordinary = try_jsonata(&format!("($unused := 0; {text})"), &input).unwrap();
            assert_eq!(try_jsonata(&text, &input).unwrap().ok(), ordinary.ok(), "{text}");
        }
    }
}
