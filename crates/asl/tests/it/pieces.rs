//! A large object is kept in pieces, which must change no result and no failure.

use dandori_asl::{Data, Edition, EvalError, Path, Payload, Piece, ResultPath, Scope};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

use crate::{World, compile_state};

const PATHS: &str = "$ $.n $.rows $.rows[3] $.rows[0:2].id $.deep $.deep.text $.deep.n $.wide $.wide.k7 $.wide.k999 \
    $.none $.none.x $.deep.none $.none[*] $.rows[?(@.id==$.n)] $..n $['n','none'] $[0] $[0:1] $.n.x \
    States.JsonMerge($,$.deep,false) States.JsonMerge($.wide,$.small,false) States.JsonMerge($,$.n,false) \
    States.ArrayLength($.rows) States.ArrayLength($.deep.text)";
const PLACES: &str = "$.n $.new $.rows $.deep.n $.deep.a.b $.wide.k500 $.wide.new $.rows[1].id $.rows.x $.n.x $[0] \
    $['q\"é']";
const EXPRESSIONS: &str = "$states.input $states.input.rows $states.input.deep $states.input.wide.k7 \
    $states.input.none $states.input.n+1 $count($keys($states.input.wide)) $states.input.deep.n&'x' \
    $merge([$states.input,{'n':2,'new':[1]}]) $merge([$states.input.wide,{'k3':0},{'k3':1,'z':1}]) \
    $merge([$states.input,$states.input.small]) $merge([$states.input,$states.input.none]) \
    $merge([$states.input,1]) $merge([$states.input,[{'a':1},{'b':2}]]) $merge([$states.input.rows,{'a':1}])";

fn large(number: Value) -> Value {
    let rows = Vec::from_iter((0..600).map(|id| json!({"id": id})));
    let wide = Map::from_iter((0..2000).map(|n| (format!("k{n}"), n.into())));
    let deep = json!({"n": number, "text": "é\"".repeat(30_000)});
    json!({"n": 1, "rows": rows, "deep": deep, "wide": wide, "small": {"k7": true}})
}

fn in_pieces(value: Value) -> Payload {
    Data::Built(value).into_payload().unwrap()
}

/// The same pieces, none of them parsed.
fn as_if_stored(payload: &Payload) -> Payload {
    let Some(pieces) = payload.pieces() else { return Payload::trusted(payload.text()) };
    let stored = |piece: &Piece| Piece { payload: as_if_stored(&piece.payload), ..piece.clone() };
    Payload::of_pieces(pieces.iter().map(stored).collect())
}

fn render(state: &Value, input: &Data) -> Result<Data, EvalError> {
    let definition = compile_state(state).unwrap();
    let state = definition.find("A").unwrap();
    let template = state.arguments.as_ref().or(state.output.as_ref()).unwrap();
    template.render(&Scope::new(input, &World::new()))
}

fn parameters(path: &str) -> Value {
    json!({"Type": "Pass", "Parameters": {"a": 1, "v.$": path, "rows.$": "$.rows"}, "End": true})
}

fn output(expression: &str) -> Value {
    json!({"Type": "Succeed", "QueryLanguage": "JSONata", "Output": format!("{{% {expression} %}}")})
}

fn place(path: &str, input: Data, result: Data) -> Result<Data, EvalError> {
    ResultPath::At(path.parse::<Path>().unwrap()).apply(input, result, Edition::Current)
}

/// The text, which must agree with the size and the value.
fn written(data: Result<Data, EvalError>) -> Result<String, EvalError> {
    let payload = data?.into_payload().unwrap();
    assert_eq!(payload.size(), payload.text().len());
    let rewritten = payload.value().to_string();
    assert!(rewritten == payload.text());
    Ok(payload.text().to_owned())
}

#[test]
fn expressions_give_what_they_give_for_a_whole_object() {
    for number in [json!(1.5), json!(1.0), json!(9_007_199_254_740_993_u64)] {
        let whole = Data::Built(large(number.clone()));
        let pieces = Data::Shared(as_if_stored(&in_pieces(large(number))));
        let paths = PATHS.split_whitespace().map(parameters);
        for state in paths.chain(EXPRESSIONS.split_whitespace().map(output)) {
            assert!(written(render(&state, &pieces)) == written(render(&state, &whole)), "{state}");
        }
    }
}

#[test]
fn results_are_placed_as_in_a_whole_object() {
    let places = Vec::from_iter(PLACES.split_whitespace());
    let results = [
        Data::Built(json!(0)),
        Data::Built(json!({"a": {}})),
        Data::Shared(Payload::parse(format!("[ \"{}\" ]", "x".repeat(70_000))).unwrap()),
        Data::Shared(in_pieces(json!({"n": 0, "text": "y".repeat(70_000)}))),
    ];
    for seed in 0..12 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut whole, mut pieces) = (large(1.into()), in_pieces(large(1.into())));
        for _ in 0..8 {
            let (path, result) = (places.choose(random).unwrap(), results.choose(random).unwrap());
            let expected = place(path, Data::Built(whole.clone()), result.clone());
            let placed = place(path, Data::from(&pieces), result.clone());
            assert!(written(placed.clone()) == written(expected.clone()), "{seed}: {path}");
            if let (Ok(expected), Ok(placed)) = (expected, placed) {
                (whole, pieces) = (expected.into_value(), placed.into_payload().unwrap());
            }
        }
    }
}

#[test]
fn what_a_state_does_not_change_is_shared() {
    let input = in_pieces(large(1.into()));
    let rows = |payload: &Payload| {
        let mut pieces = payload.pieces().unwrap().iter();
        pieces.find(|piece| piece.key.as_deref() == Some("rows")).unwrap().payload.address()
    };
    let data = Data::from(&input);
    for changed in [
        render(&parameters("$.n"), &data),
        render(&output("$merge([$states.input, {'n': $states.input.n + 1}])"), &data),
        place("$.wide.k500", data.clone(), Data::Built(0.into())),
    ] {
        assert_eq!(rows(&changed.unwrap().into_payload().unwrap()), rows(&input));
    }
}

#[test]
fn sharing_escapes_no_limit() {
    let mut data = Data::Shared(in_pieces(json!({"text": "x".repeat(200_000)})));
    let copies = Map::from_iter((0..2000).map(|n| (format!("{n}.$"), "$".into())));
    let multiply = json!({"Type": "Pass", "Parameters": copies, "End": true});
    assert_eq!(render(&multiply, &data).err().unwrap().error, "States.DataLimitExceeded");

    let wrap = json!({"Type": "Pass", "Parameters": {"inner.$": "$"}, "End": true});
    for depth in 2..=128 {
        data = render(&wrap, &data).unwrap();
        assert_eq!(data.clone().into_payload().is_some(), depth <= dandori_asl::MAX_DEPTH);
    }
}
