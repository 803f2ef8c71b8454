//! Leaves out of the metrics what is outside the caller's scope.

use dandori_engine::access::AccessScope;

/// Prometheus text, less the series of other machines and functions. The receivers of
/// notifications belong to the whole server, and one's name may be another team's machine's.
pub(crate) fn metrics_within(scope: &AccessScope, text: String) -> String {
    if scope.is_everything() {
        return text;
    }
    let is_within = |line: &&str| {
        label(line, "machine").is_none_or(|name| scope.has_machine(name))
            && label(line, "function").is_none_or(|name| scope.sees_function(name))
            && (scope.has_every_machine() || label(line, "receiver").is_none())
    };
    text.split_inclusive('\n').filter(is_within).collect()
}

/// No machine's or function's name has a quote or a comma, so neither is ever escaped.
fn label<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let value = line.split(['{', ',']).find_map(|it| it.strip_prefix(name)?.strip_prefix("=\""))?;
    value.split('"').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_series_of_other_machines_go() {
        let scope = serde_json::from_str(r#"{"machines": ["orders-*"]}"#).unwrap();
        let kept = "# TYPE a counter\na{status=\"FAILED\",machine=\"orders-eu\"} 1\nb 2\n";
        let text = format!("a{{machine=\"billing\",status=\"orders-\"}} 3\n{kept}");
        assert_eq!(metrics_within(&scope, text), kept);
        let unowned = "c{receiver=\"billing-failed\"} 1\nd{function=\"charge\"} 1\n";
        assert_eq!(metrics_within(&scope, format!("{kept}{unowned}")), kept);
    }
}
