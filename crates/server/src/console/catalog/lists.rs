//! Several datasets typed into one field.

/// Whether it looks like `a, b`. A comma between braces belongs to a glob.
pub(super) fn is_list(typed: &str) -> bool {
    typed.contains(',') && !typed.contains('{') && !typed.starts_with("s3://")
}

/// Each name of each list, but for the lists that are names themselves.
pub(super) fn split_lists(typed: &[String], is_name: impl Fn(&str) -> bool) -> Vec<String> {
    let mut names = Vec::new();
    for text in typed {
        if is_list(text) && !is_name(text) {
            let parts = text.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.extend(parts.map(str::to_owned));
        } else {
            names.push(text.clone());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_unless_it_is_a_name_or_a_glob() {
        let typed = ["a, b,c,", "x,y", "{m,n}/*"].map(String::from);
        assert_eq!(split_lists(&typed, |name| name == "x,y"), ["a", "b", "c", "x,y", "{m,n}/*"]);
    }
}
