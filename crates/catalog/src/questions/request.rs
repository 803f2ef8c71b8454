//! The fields that requests share.

use serde::{Deserialize, Deserializer};

/// Declares a request about one snapshot of each source: the struct as written, with `source` and
/// `at` in front.
///
/// With `#[serde(flatten)]` instead, a refusal would name neither the field at fault nor those
/// that exist, and OpenAPI would not list the two as parameters.
macro_rules! snapshot_request {
    ($(#[$about:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// Only this source, when several are known
            #[arg(long, value_name = "NAME")]
            pub source: Option<String>,
            /// The snapshot: a date, a time, an age such as 7d, or "previous" [default: latest]
            #[arg(long, value_name = "WHEN")]
            pub at: Option<When>,
            $($fields)*
        }
    };
}

/// Declares a [`snapshot_request`] that ends in the options of [`Filters`](super::find::Filters).
macro_rules! filtered_request {
    ($(#[$about:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $crate::questions::request::snapshot_request! {
            $(#[$about])*
            pub struct $name {
                $($fields)*
                /// Match the file name, such as '*.mp4'; with a slash, match the key below the dataset or prefix
                #[arg(long, value_name = "PATTERN", help_heading = "Filters")]
                pub glob: Option<String>,
                /// At least this large
                #[arg(long, value_name = "SIZE", help_heading = "Filters")]
                pub min_size: Option<Size>,
                /// At most this large
                #[arg(long, value_name = "SIZE", help_heading = "Filters")]
                pub max_size: Option<Size>,
                /// Modified at or after this date or time, or within this age, such as 7d
                #[arg(long, value_name = "WHEN", help_heading = "Filters")]
                pub newer_than: Option<When>,
                /// Modified before this date or time, or longer ago than this age
                #[arg(long, value_name = "WHEN", help_heading = "Filters")]
                pub older_than: Option<When>,
                /// In any of these storage classes; may be repeated, or a list with commas
                #[arg(long, help_heading = "Filters")]
                #[serde(deserialize_with = "super::request::one_or_many")]
                pub class: Vec<String>,
                /// Only objects that must be restored before they can be read
                #[arg(long, help_heading = "Filters")]
                pub archived: bool,
            }
        }

        impl From<&$name> for Filters {
            fn from(request: &$name) -> Self {
                let $name { glob, min_size, max_size, newer_than, older_than, class, archived, .. } =
                    request.clone();
                Self { glob, min_size, max_size, newer_than, older_than, class, archived }
            }
        }
    };
}

pub(super) use {filtered_request, snapshot_request};

/// Reads a list that may be written as its only member.
pub(super) fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a storage class, or a list of them")]
    enum Written {
        One(String),
        Many(Vec<String>),
        Null,
    }
    Ok(match Written::deserialize(input)? {
        Written::One(class) => vec![class],
        Written::Many(classes) => classes,
        Written::Null => Vec::new(),
    })
}
