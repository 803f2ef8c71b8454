//! JSONata's own test suite, run with our corrections. It is not part of this repository.

use std::io::Write;
use std::path::PathBuf;

use jsonata_core::value::JValue;
use serde_json::Value;

use super::NoValue;
use super::convert::Converter;
use super::program::{Inputs, Program};
use crate::Edition;

const ENDLESS: &str = "never ends, and only the sandbox would stop it";

/// The cases that give something else here, each with the reason.
const EXCEPTIONS: &[(&str, &str)] = &[
    ("comments/case002/0", "the syntax error lacks its code, which AWS leaves out too"),
    ("function-encodeUrl/case002/0", "half a surrogate pair is not valid JSON here"),
    ("function-encodeUrlComponent/case002/0", "half a surrogate pair is not valid JSON here"),
    ("function-tomillis/parseDateTime/28", "a time alone gets the real date, not the execution's"),
    ("range-operator/case021/0", "ten million numbers are over AWS's limit"),
    ("range-operator/case024/0", "ten million numbers are over AWS's limit"),
    ("tail-recursion/case001/0", "99 nested calls are over AWS's limit"),
    ("tail-recursion/case006/0", ENDLESS),
];

fn check(case: &Value, datasets: &Value) -> Result<(), String> {
    let converter = Converter::new(Edition::Current);
    let convert = |value: &Value| converter.to_library(value.into(), None);
    let data = case.get("data").or_else(|| datasets.get(case["dataset"].as_str()?));
    let data = data.map_or(JValue::Undefined, convert);
    let bindings = case["bindings"].as_object().into_iter().flatten();
    let variables = bindings.map(|(name, value)| (name.clone(), convert(value))).collect();
    let expected = case.get("result").map(|it| converter.to_json(&convert(it)).unwrap());

    let (edition, now_millis) = (Edition::Current, 1_900_000_000_000);
    let inputs = Inputs { variables, converter, edition, now_millis, seed: 7 };
    let program = Program::parse(case["expr"].as_str().unwrap()).map_err(NoValue::Threw);
    let outcome = program.and_then(|program| program.run(inputs, &data));
    let code = case["code"].as_str().or(case["error"]["code"].as_str());
    match (&outcome, code) {
        (Ok(value), _) if Some(value) == expected.as_ref() => Ok(()),
        (Err(NoValue::Undefined), _) if case["undefinedResult"] == true => Ok(()),
        (Err(NoValue::Threw(message)), Some(code)) if message.contains(code) => Ok(()),
        _ => Err(format!("{:.200} gave {:.200}", case["expr"].to_string(), format!("{outcome:?}"))),
    }
}

#[test]
fn the_language_suite_passes_but_for_the_named_cases() {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared");
    let shared = PathBuf::from(std::env::var("DANDORI_SHARED").unwrap_or(default.to_owned()));
    let folder = shared.join("conformance/jsonata");
    if !folder.exists() {
        // Unlike `eprintln!`, this is shown for a test that passes.
        let _ = writeln!(std::io::stderr(), "skipped: there is no {}", folder.display());
        return;
    }
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    let datasets = serde_json::from_str(&read("datasets.json")).unwrap();
    let mut surprises = Vec::new();
    // AWS has no `$eval`.
    for line in read("cases.jsonl").lines().filter(|line| !line.contains("$eval")) {
        let id = line.split('"').nth(3).unwrap();
        let reason = EXCEPTIONS.iter().find(|(name, _)| *name == id).map(|&(_, reason)| reason);
        let outcome = match serde_json::from_str(line) {
            _ if reason == Some(ENDLESS) => continue,
            Ok(case) => check(&case, &datasets),
            Err(error) => Err(error.to_string()),
        };
        match (outcome, reason) {
            (Err(problem), None) => surprises.push(format!("{id}: {problem}")),
            (Ok(()), Some(_)) => surprises.push(format!("{id} passes, and is no exception")),
            _ => {}
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
