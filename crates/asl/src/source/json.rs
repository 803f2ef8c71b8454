//! Where the values of a JSON text are.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::syntax::{Outline, Span};
use crate::json_tree::tree;

pub(super) fn outline(text: &str) -> Outline {
    tree(text).map(|root| outline_of(root, None)).unwrap_or_default()
}

fn span(node: &impl Ranged) -> Span {
    node.range().start..node.range().end
}

fn outline_of(value: Value, key: Option<Span>) -> Outline {
    let mut outline = Outline { key, ..Outline::default() };
    match value {
        Value::Object(object) => {
            outline.value = object.range.start..object.range.start + 1;
            for field in object.properties {
                let child = outline_of(field.value, Some(span(&field.name)));
                outline.children.insert(field.name.into_string(), child);
            }
        }
        Value::Array(array) => {
            outline.value = array.range.start..array.range.start + 1;
            let items = array.elements.into_iter().enumerate();
            outline
                .children
                .extend(items.map(|(index, item)| (index.to_string(), outline_of(item, None))));
        }
        scalar => outline.value = span(&scalar),
    }
    outline
}
