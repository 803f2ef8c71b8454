//! Writes an object of any size, holding only a few parts of it.

use std::io::Write;

use futures::TryStreamExt;
use futures::stream::{self, BoxStream, StreamExt};
use serde_json::{Value, json};

use super::folder::Folder;
use crate::aws::names::Dialect;
use crate::aws::{Aws, Error, blocking};

/// S3 takes 10,000 parts, so this allows objects of 160 GB.
const PART_BYTES: usize = 16 << 20;
const PARTS_AT_ONCE: usize = 4;
const WRITE_BYTES: usize = 1 << 20;

type Chunks<'a> = BoxStream<'a, Result<Vec<u8>, Error>>;

impl Aws {
    /// Gives the new object's ETag. If it fails, an older object of that name is untouched.
    pub(crate) async fn upload(
        &self,
        bucket: &str,
        key: &str,
        chunks: Chunks<'_>,
    ) -> Result<String, Error> {
        let mut chunks = chunks.fuse().boxed();
        if let Some(folder) = self.folder(bucket) {
            return write_file(folder, key.to_owned(), chunks).await;
        }
        let mut object = json!({"Bucket": bucket, "Key": key});
        let first = gather(&mut chunks, PART_BYTES).await?;
        let result = if first.len() < PART_BYTES {
            self.repeatable("putObject", &object, Some(first.into())).await?
        } else {
            let (mut created, _) = self
                .exchange(self.s3_action("createMultipartUpload")?, Dialect::Sdk, &object, None)
                .await?;
            object["UploadId"] = created["UploadId"].take();
            let result = self.upload_parts(&object, first, chunks).await;
            if result.is_err()
                && let Err(error) = self.repeatable("abortMultipartUpload", &object, None).await
            {
                tracing::warn!(bucket, key, %error, "cannot abort a multipart upload");
            }
            result?
        };
        Ok(result["ETag"].as_str().unwrap_or_default().to_owned())
    }

    async fn upload_parts(
        &self,
        upload: &Value,
        first: Vec<u8>,
        chunks: Chunks<'_>,
    ) -> Result<Value, Error> {
        let with = |name: &str, value: Value| {
            let mut parameters = upload.clone();
            parameters[name] = value;
            parameters
        };
        let rest = stream::try_unfold(chunks, |mut chunks| async move {
            let part = gather(&mut chunks, PART_BYTES).await?;
            Ok((!part.is_empty()).then_some((part, chunks)))
        });
        let numbered = stream::iter([Ok(first)]).chain(rest).enumerate();
        let uploads = numbered.map(|(index, part): (usize, Result<Vec<u8>, Error>)| {
            let (part, parameters) = (part?, with("PartNumber", (index + 1).into()));
            Ok::<_, Error>(async move {
                let stored = self.repeatable("uploadPart", &parameters, Some(part.into())).await?;
                Ok(json!({"PartNumber": index + 1, "ETag": stored["ETag"]}))
            })
        });
        let parts: Vec<_> = uploads.try_buffered(PARTS_AT_ONCE).boxed().try_collect().await?;
        self.repeatable(
            "completeMultipartUpload",
            &with("MultipartUpload", json!({"Parts": parts})),
            None,
        )
        .await
    }
}

async fn write_file(folder: Folder, key: String, mut chunks: Chunks<'_>) -> Result<String, Error> {
    let (mut draft, key) = blocking(move || Ok((folder.draft(&key)?, key))).await?;
    loop {
        let bytes = gather(&mut chunks, WRITE_BYTES).await?;
        if bytes.is_empty() {
            return blocking(move || Ok(draft.publish(&key, true)?.e_tag)).await;
        }
        draft = blocking(move || Ok(draft.file.write_all(&bytes).map(|()| draft)?)).await?;
    }
}

/// Takes at least `size` bytes, or all that are left.
async fn gather(chunks: &mut Chunks<'_>, size: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() < size
        && let Some(chunk) = chunks.try_next().await?
    {
        bytes.extend(chunk);
    }
    Ok(bytes)
}
