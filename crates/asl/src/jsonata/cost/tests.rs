//! The bound must hold for any expression that it is given for.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::Edition;
use crate::jsonata::convert::Converter;
use crate::jsonata::program::Inputs;

const LEAVES: &str =
    "$data $data.rows $data.rows.zeros $data.text $data.nest $v $ zeros text 0 'a' [0..9]";
/// `A` and `B` stand for expressions.
const FORMS: &str = "(A).(B) (A)[B] (A).[B,B] (A).{'k':B} (A){'k':B} (A).* [A,B] {'a':A,'b':B} \
    (A)&(B) (A)?(B):(A) ($v:=A;B) (A)^(0) $map(A,function($v){B}) $map(A,function($a,$i,$v){B}) \
    $each(A,function($v){B}) (A)~>$filter(function($v){B}) $append(A,B) $zip(A,B) $spread(A) \
    $keys(A) $merge(A) $partition(A,1) $string(A) $string(A,true) $split($string(A),'') \
    $join($split($string(A),''),$string(B)) $replace($string(A),'0','abcd') \
    $encodeUrlComponent($string(A)) $parse($string(A)) $lookup(A,'zeros') $reduce(A,function($v,$w){B}) \
    $match($string(A),/(0)(,?)/) $replace($string(A),/0*/,'$0$0') $split($string(A),/0/)";

fn words(text: &'static str) -> impl Strategy<Value = &'static str> {
    select(text.split_whitespace().collect::<Vec<_>>())
}

fn expressions() -> impl Strategy<Value = String> {
    words(LEAVES).prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        (words(FORMS), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('B', &b).replace('A', &a))
    })
}

fn data() -> Value {
    let row = json!({"zeros": vec![0; 12], "text": "\u{1}\"é".repeat(9)});
    let nest = (0..20).fold(json!(0), |inner, _| json!({"a": inner}));
    json!({"rows": vec![row; 6], "text": "0".repeat(200), "nest": nest})
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_result_is_larger_than_the_work_allowed_for_it(text in expressions()) {
        let expression = Expression::parse(&format!("$data.({text})")).unwrap();
        let (edition, converter) = (Edition::Current, Converter::new(Edition::Current));
        let variables = vec![("data".to_owned(), converter.to_library((&data()).into(), None))];
        let work = for_data(&expression, &variables);
        let inputs = Inputs { variables, converter, edition, now_millis: 0, seed: 0 };
        if work <= MAX_WORK && let Ok(result) = expression.program.run(inputs, &JValue::Undefined) {
            let size = size_of(&JValue::from(result)) as f64;
            prop_assert!(size <= work, "{size} > {work}");
        }
    }
}
