//! Lists a prefix. A page of S3's needs the one before it, so a long listing is cut into spans of
//! keys, which are paged through side by side.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Deserialize;
use serde_json::json;

use super::folder::Found;
use super::{Blocking, Entry, Range};
use crate::aws::{Aws, Error};

const MAX_SPANS: usize = 32;
/// If a page's keys go on from their common stem in no more ways than this, as digits or letters
/// can, more keys are likely to share it.
const FEW_BRANCHES: usize = 8;

/// The keys above `after`, up to and including `until`.
#[derive(Clone, Default)]
struct Span {
    after: Option<String>,
    until: Option<String>,
    /// The last key listed so far, or else `after`.
    last: Option<String>,
    token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    contents: Vec<Entry>,
    is_truncated: bool,
    next_continuation_token: Option<String>,
}

impl Blocking {
    /// Visits objects for as long as `visit` returns true, each with the key that its span comes
    /// after. Within a span they are in order, and without `split` there is only one.
    ///
    /// Splitting relies on S3's order of keys, which not all of its imitators keep. On a sign of
    /// another order the result is false, and what was visited is void.
    pub fn list(
        &self,
        range: &Range,
        split: bool,
        mut visit: impl FnMut(&str, Entry) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        if let Some(folder) = self.aws.folder(&range.bucket) {
            folder.list(range, &mut |found| match found {
                Found::Object(entry) => visit("", entry),
                Found::Prefix(_) => Ok(true),
            })?;
            return Ok(true);
        }
        let start = |span| self.start(|aws| page(aws, range.clone(), span)).result();
        let mut pending = FuturesUnordered::new();
        pending.push(start(Span::new(range.start_after.clone(), None)));
        while let Some(result) = futures::executor::block_on(pending.next()) {
            let (mut span, Page { mut contents, is_truncated, next_continuation_token }) = result?;
            let keys = span.last.iter().chain(contents.iter().map(|entry| &entry.key));
            if split && !keys.is_sorted_by(|a, b| a < b) {
                return Ok(false);
            }
            let listed = contents.len();
            contents.retain(|entry| span.until.as_ref().is_none_or(|until| entry.key <= *until));
            if is_truncated && contents.len() == listed {
                span.token = Some(next_continuation_token.ok_or_else(|| {
                    Error::Client("S3 cut the listing short with no token to go on".to_owned())
                })?);
                span.last = contents.last().map(|entry| entry.key.clone()).or(span.last);
                if split && pending.len() + 1 < MAX_SPANS {
                    pending.extend(span.split_off(range, &contents).map(start));
                }
                pending.push(start(span.clone()));
            }
            for entry in contents {
                if !visit(span.after.as_deref().unwrap_or_default(), entry)? {
                    return Ok(true);
                }
            }
        }
        Ok(true)
    }
}

async fn page(aws: Aws, range: Range, span: Span) -> Result<(Span, Page), Error> {
    let mut parameters = json!(Range { start_after: span.after.clone(), ..range });
    parameters["ContinuationToken"] = json!(span.token);
    let page = serde_json::from_value(aws.repeatable("listObjectsV2", &parameters, None).await?);
    Ok((span, page.map_err(|error| Error::Client(format!("S3 listed an odd object: {error}")))?))
}

impl Span {
    fn new(after: Option<String>, until: Option<String>) -> Self {
        Self { last: after.clone(), after, until, token: None }
    }

    /// Keeps what looks like some pages more, going by the last `page`, and gives up the rest.
    /// A poor guess costs a request and no more.
    fn split_off(&mut self, range: &Range, page: &[Entry]) -> Option<Self> {
        let (first, last) = (&page.first()?.key, &page.last()?.key);
        let shared = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
        let branch = |entry: &Entry| entry.key.as_bytes().get(shared).copied();
        let branches = page.chunk_by(|a, b| branch(a) == branch(b)).count();
        let stem = shared.saturating_sub(usize::from(branches > FEW_BRANCHES));
        let boundary = format!("{}~", &last[..last.floor_char_boundary(stem)]);
        let is_inside = stem > range.prefix.as_ref().map_or(0, String::len)
            && boundary > *last
            && self.until.as_ref().is_none_or(|until| boundary < *until);
        is_inside.then(|| Self::new(Some(boundary.clone()), self.until.replace(boundary)))
    }
}
