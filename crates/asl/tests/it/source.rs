//! Files, substitutions and templates.

use std::io;

use dandori_asl::Code;
use dandori_asl::source::{Machine, Options, Unset, load};
use serde_json::{Value, json};

const FLOW: &str = "StartAt: Yes\nStates:\n  Yes:\n    Type: Task\n    Resource: ${Worker}\n    TimeoutSeconds: ${Limit}\n    End: true\n";

fn read(file: &str, text: &str, values: &[(&str, &str)]) -> Vec<Machine> {
    let values = values.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let beside = |path: &str| match path {
        "flow.yaml" => Ok((path.to_owned(), FLOW.to_owned())),
        _ => Err(io::ErrorKind::NotFound.into()),
    };
    load(file, text, &Options { values, ..Options::default() }, &beside)
}

fn states(machine: &Machine) -> Value {
    assert!(machine.definition.is_some(), "{:?}", machine.problems);
    serde_json::from_str::<Value>(&machine.text).unwrap()["States"].take()
}

fn places(machine: &Machine) -> Vec<(Code, usize, usize)> {
    machine.problems.iter().map(|it| (it.code, it.line, it.column)).collect()
}

#[test]
fn yaml_is_substituted_whatever_its_line_endings() {
    let values = [("Worker", "arn:aws:states:r:1:activity:w"), ("Limit", "30")];
    for text in [FLOW.to_owned(), format!("\u{feff}{}", FLOW.replace('\n', "\r\n"))] {
        let machines = read("dir/my order.asl.yaml", &text, &values);
        assert_eq!(machines[0].name, "my-order");
        assert_eq!(states(&machines[0])["Yes"]["TimeoutSeconds"], 30);
    }
}

#[test]
fn each_unset_placeholder_is_named_in_place() {
    let machine = &read("a.yaml", FLOW, &[])[0];
    let unset: Vec<_> =
        places(machine).into_iter().filter(|it| it.0 == Code::UnresolvedSubstitution).collect();
    assert_eq!(
        unset,
        [(Code::UnresolvedSubstitution, 5, 15), (Code::UnresolvedSubstitution, 6, 21)]
    );
    assert!(machine.definition.is_none());
}

#[test]
fn a_value_cannot_break_out_of_its_string() {
    let text = r#"{"StartAt": "A", "States": {"A": {"Type": "Pass", "Result": ["\"${Text}", ${Bare}], "End": true}}}"#;
    let machines = read("a.json", text, &[("Text", "\", \"x"), ("Bare", "5")]);
    assert_eq!(states(&machines[0])["A"]["Result"], json!(["\"\", \"x", 5]));
}

#[test]
fn problems_point_at_the_key_or_the_value() {
    let text = "{\"StartAt\": \"é\", \"States\": {\"é\": {\n  \"Type\": \"Succeed\", \"Nxt\": 1,\n  \"InputPath\": \"a\"}}}";
    let machine = &read("a.json", text, &[])[0];
    assert_eq!(
        places(machine),
        [(Code::SchemaValidationFailed, 2, 22), (Code::SchemaValidationFailed, 3, 16)]
    );
    assert!(machine.problems[1].render(false).contains("a.json:3:16"));
    assert_eq!(
        places(&read("a.json", "{\n \"a\": 1,\n}", &[])[0]),
        [(Code::InvalidJsonDescription, 3, 1)]
    );
    assert_eq!(
        places(&read("a.yaml", "a: 1\na: 2\n", &[])[0]),
        [(Code::InvalidJsonDescription, 2, 1)]
    );
}

const SAM: &str = r#"
Parameters:
  Stage: {Type: String, Default: dev}
Conditions:
  IsLive: !Equals [!Ref Stage, live]
Resources:
  Work: {Type: "AWS::Serverless::Function"}
  Table: {Type: "AWS::DynamoDB::Table"}
  FromFile:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub orders-${Stage}
      Type: EXPRESS
      DefinitionUri: flow.yaml
      DefinitionSubstitutions:
        Worker: !GetAtt Work.Arn
        Limit: !If [IsLive, 60, 5]
  Inline:
    Type: AWS::Serverless::StateMachine
    Properties:
      Definition:
        StartAt: A
        States:
          A: {Type: Pass, Result: !Ref Table, Next: B}
          B: {Type: Wait, Seconds: !Join ["", [3, 0]], End: true}
"#;

#[test]
fn a_sam_template_resolves_what_it_can_and_names_the_rest() {
    let machines = read("template.yaml", SAM, &[]);
    assert_eq!((machines[0].name.as_str(), machines[0].express), ("orders-dev", true));
    let task = &states(&machines[0])["Yes"];
    assert_eq!(task["Resource"], "arn:aws:lambda:us-east-1:123456789012:function:Work");
    assert_eq!(task["TimeoutSeconds"], 5);
    let problem = &machines[1].problems[0];
    assert_eq!((problem.message.as_str(), problem.line), ("${Table} has no value", 24));

    let machines = read("template.yaml", SAM, &[("Table", "t"), ("Stage", "live")]);
    assert_eq!(states(&machines[0])["Yes"]["TimeoutSeconds"], 60);
    assert_eq!(states(&machines[1])["A"]["Result"], "t");
    assert_eq!(states(&machines[1])["B"]["Seconds"], 30);
}

const STACK: &str = r#"
Resources:
  Work: {Type: "AWS::Serverless::Function"}
  Queue: {Type: "AWS::SQS::Queue"}
  Included:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      Definition:
        Fn::Transform: {Name: "AWS::Include", Parameters: {Location: flow.yaml}}
      DefinitionSubstitutions: {Worker: !Ref Work.Alias, Limit: 5}
  Sender:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      Definition: {StartAt: A, States: {A: {Type: Pass, Result: "${Queue}", End: true}}}
      DefinitionSubstitutions: {Queue: !Ref Queue}
"#;

#[test]
fn a_definition_can_be_included_and_call_an_alias() {
    let task = &states(&read("template.yaml", STACK, &[])[0])["Yes"];
    assert_eq!(task["Resource"], "arn:aws:lambda:us-east-1:123456789012:function:Work");
}

#[test]
fn a_function_is_named_after_the_value_that_it_lacks() {
    let text = STACK.replace("!Ref Queue", "!Select [1, !Split [/, !Ref Queue]]");
    assert_eq!(read("t.yaml", &text, &[])[1].problems[0].message, "${Queue} has no value");
    let text = text.replace("${Queue}", "${Part}").replace("{Queue: !", "{Part: !");
    assert_eq!(states(&read("t.yaml", &text, &[("Queue", "a/b")])[1])["A"]["Result"], "b");
}

#[test]
fn only_what_a_deployment_would_fill_in_is_left_to_it() {
    let code = |text: &str, unset| {
        let options = Options { unset, ..Options::default() };
        let machines = load("t.yaml", text, &options, &|_| Err(io::ErrorKind::NotFound.into()));
        machines[1].problems[0].code
    };
    assert_eq!(code(STACK, Unset::Refused), Code::UnresolvedSubstitution);
    assert_eq!(code(STACK, Unset::LeftToDeployment), Code::UnknownUntilDeployed);
    let misspelt = STACK.replace("!Ref Queue", "!Ref Qeueu");
    assert_eq!(code(&misspelt, Unset::LeftToDeployment), Code::UnresolvedSubstitution);
}

#[test]
fn a_large_file_may_share_an_anchor_and_grow_past_the_limit_when_indented() {
    let mut text =
        "StartAt: S0\nStates:\n  S0: {Type: Pass, Result: &r [[[[1]]]], Next: S1}\n".to_owned();
    text.extend(
        (1..9000).map(|n| format!("  S{n}: {{Type: Pass, Result: *r, Next: S{}}}\n", n + 1)),
    );
    text += "  S9000: {Type: Succeed}\n";
    assert_eq!(states(&read("a.yaml", &text, &[])[0])["S8999"]["Result"], json!([[[[1]]]]));
}

#[test]
fn a_synthesized_template_is_joined() {
    let parts = json!([
        r#"{"StartAt":"A","States":{"A":{"End":true,"Type":"Task","Resource":"arn:"#,
        {"Ref": "AWS::Partition"},
        r#":states:::lambda:invoke","Parameters":{"FunctionName":""#,
        {"Ref": "Work1A"},
        r#""}}}}"#,
    ]);
    let template = json!({"Resources": {
        "Work1A": {"Type": "AWS::Lambda::Function", "Properties": {"FunctionName": {"Fn::Sub": "${Work1A}"}}},
        "Flow": {"Type": "AWS::StepFunctions::StateMachine", "Properties": {"DefinitionString": {"Fn::Join": ["", parts]}}},
    }});
    let machines = read("Stack.template.json", &template.to_string(), &[]);
    assert_eq!(states(&machines[0])["A"]["Parameters"]["FunctionName"], "Work1A");
}
