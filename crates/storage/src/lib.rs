//! Objects in folders and on S3, and the credentials and rules for reaching AWS.
//!
//! ```
//! use dandori_storage::Stores;
//!
//! let folder = tempfile::tempdir()?;
//! let stores = Stores::offline([("videos".to_owned(), folder.path().to_owned())].into());
//!
//! let clips = stores.locate("s3://videos/clips/")?;
//! clips.join("first.txt").put("hello".into())?;
//! assert_eq!(clips.names()?, ["first.txt"]);
//! assert_eq!(clips.join("first.txt").read()?, "hello");
//! assert!(stores.object("videos", "../elsewhere").read().is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Stores`] turns a path or an `s3://` URL into a [`Location`], which acts alike whether a folder
//! or S3 is behind it. [`aws::Access`] says which AWS services may be called, where, and as whom.
//!
//! Callers parse what they read, which is bound by the processor, so a location's methods block.
//! Requests run on a runtime of this crate's own, which makes blocking safe on any thread.

mod arrivals;
pub mod aws;
mod backend;
mod checksum;
mod download;
mod error;
mod folder;
mod location;
mod ranged;
mod refusal;
mod runtime;
mod s3;
mod stores;

pub use arrivals::Arrivals;
pub use backend::{Entry, Listed, Query};
pub use checksum::Checksum;
pub use download::{Download, Opening, Stream};
pub use error::{Error, Result, with_causes};
pub use folder::{DRAFT_PREFIX, Folder, Node, NodeKind, OpenFile, RECORDS_FOLDER};
pub use location::{Location, Version};
pub use ranged::RangedFile;
pub use s3::{decode_key, decode_key_bytes};
pub use stores::{StoreSettings, Stores};
