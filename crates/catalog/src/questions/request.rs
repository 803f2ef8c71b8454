//! The fields that requests share.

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

pub(super) use snapshot_request;
