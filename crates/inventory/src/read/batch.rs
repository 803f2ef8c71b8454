//! Rows in one shape, whatever the format they came from.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Int64Array, RecordBatch,
    StringViewArray, TimestampMillisecondArray, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use chrono::DateTime;

use super::labels::{self, Labels};
use crate::{Error, Object, Result, State};

pub(super) const KEY: &str = "key";
pub(super) const VERSION_ID: &str = "version_id";
pub(super) const IS_LATEST: &str = "is_latest";
pub(super) const IS_DELETE_MARKER: &str = "is_delete_marker";
pub(super) const SIZE: &str = "size";
pub(super) const MODIFIED: &str = "last_modified_date";
pub(super) const E_TAG: &str = "e_tag";
pub(super) const CLASS: &str = "storage_class";
pub(super) const TIER: &str = "intelligent_tiering_access_tier";

/// The rest of S3 Inventory's fields, which only SQL asks for.
pub(super) const OTHERS: [&str; 12] = [
    "bucket",
    "is_multipart_uploaded",
    "replication_status",
    "encryption_status",
    "bucket_key_status",
    "checksum_algorithm",
    "object_lock_mode",
    "object_lock_retain_until_date",
    "object_lock_legal_hold_status",
    "object_owner",
    "object_access_control_list",
    "lifecycle_expiration_date",
];

/// Which columns to read besides the state of a version. By default, the key and the size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    /// The time of the last write.
    pub modified: bool,
    /// The ETag.
    pub e_tag: bool,
    /// The version's id.
    pub version_id: bool,
    /// The storage class and access tier.
    pub class: bool,
    /// Keys may be left empty. They are most of what is decompressed.
    pub without_keys: bool,
    /// Sizes may be left out.
    pub without_sizes: bool,
    /// Which of the report's other fields. See [`Columns::named`].
    pub others: [bool; OTHERS.len()],
}

impl Columns {
    /// All that an [`Object`] has.
    pub const ALL: Self = Self {
        modified: true,
        e_tag: true,
        version_id: true,
        class: true,
        without_keys: false,
        without_sizes: false,
        others: [false; OTHERS.len()],
    };
    /// What sizes and costs need.
    pub const TOTALS: Self = Self { modified: false, e_tag: false, version_id: false, ..Self::ALL };

    /// What it takes to make those columns of [`Batch::schema`] that are `wanted`.
    pub fn named(wanted: impl Fn(&str) -> bool) -> Self {
        Self {
            modified: wanted(MODIFIED),
            e_tag: wanted(E_TAG),
            version_id: wanted(VERSION_ID),
            class: wanted(CLASS) || wanted(TIER),
            without_keys: !wanted(KEY),
            without_sizes: false,
            others: OTHERS.map(wanted),
        }
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let optional = [
            (SIZE, !self.without_sizes),
            (MODIFIED, self.modified),
            (E_TAG, self.e_tag),
            (VERSION_ID, self.version_id),
            (CLASS, self.class),
            (TIER, self.class),
        ];
        let optional = optional.into_iter().chain(OTHERS.into_iter().zip(self.others));
        let wanted = optional.filter_map(|(name, wanted)| wanted.then_some(name));
        [KEY, IS_LATEST, IS_DELETE_MARKER].into_iter().chain(wanted)
    }
}

/// Some rows of a report. A column is `None` if the report lacks it or it was not asked for.
#[derive(Clone, Debug)]
pub struct Batch {
    /// Decoded keys, never null. See [`Columns::without_keys`].
    pub keys: BinaryViewArray,
    /// Sizes, never negative.
    pub sizes: Option<Int64Array>,
    /// Times of the last write.
    pub modified: Option<TimestampMillisecondArray>,
    /// ETags.
    pub e_tags: Option<BinaryViewArray>,
    /// Version ids.
    pub version_ids: Option<BinaryViewArray>,
    /// Storage classes.
    pub classes: Option<Labels>,
    /// Access tiers.
    pub tiers: Option<Labels>,
    pub(super) is_latest: Option<BooleanArray>,
    pub(super) is_delete_marker: Option<BooleanArray>,
    /// Those of [`OTHERS`] that were read, as their file stores them.
    pub(super) others: Vec<(&'static str, ArrayRef)>,
}

impl Batch {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether any row may be other than a current object.
    #[inline(always)]
    pub fn has_versions(&self) -> bool {
        self.is_latest.is_some() || self.is_delete_marker.is_some()
    }

    /// What `row` stands for.
    #[inline(always)]
    pub fn state(&self, row: usize) -> State {
        let flag = |column: &Option<BooleanArray>| at(column, row).map(|flags| flags.value(row));
        match (flag(&self.is_delete_marker), flag(&self.is_latest)) {
            (Some(true), _) => State::DeleteMarker,
            (_, Some(false)) => State::Noncurrent,
            _ => State::Current,
        }
    }

    /// The size in `row`.
    #[inline(always)]
    pub fn size(&self, row: usize) -> Option<u64> {
        at(&self.sizes, row).map(|sizes| sizes.value(row).unsigned_abs())
    }

    /// The ETag in `row`.
    #[inline(always)]
    pub fn e_tag(&self, row: usize) -> Option<&[u8]> {
        at(&self.e_tags, row).map(|tags| tags.value(row))
    }

    /// The time in `row`, in milliseconds since 1970.
    #[inline(always)]
    pub fn modified_ms(&self, row: usize) -> Option<i64> {
        at(&self.modified, row).map(|times| times.value(row))
    }

    /// The storage class and access tier in `row`.
    pub fn class(&self, row: usize) -> (Option<&str>, Option<&str>) {
        (label(&self.classes, row), label(&self.tiers, row))
    }

    /// All of `row`.
    pub fn object(&self, row: usize) -> Object {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (class, tier) = self.class(row);
        Object {
            key: text(self.keys.value(row)),
            size: self.size(row),
            modified: self.modified_ms(row).and_then(DateTime::from_timestamp_millis),
            e_tag: self.e_tag(row).map(text),
            storage_class: class.map(str::to_owned),
            tier: tier.map(str::to_owned),
            version_id: at(&self.version_ids, row).map(|ids| text(ids.value(row))),
            state: self.state(row),
        }
    }

    /// The fields of [`Self::column`].
    pub fn schema() -> SchemaRef {
        static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
            let time = DataType::Timestamp(TimeUnit::Millisecond, Some("+00:00".into()));
            let mut fields = vec![
                Field::new(KEY, DataType::Utf8View, false),
                Field::new(VERSION_ID, DataType::Utf8View, true),
                Field::new(IS_LATEST, DataType::Boolean, true),
                Field::new(IS_DELETE_MARKER, DataType::Boolean, true),
                Field::new(SIZE, DataType::Int64, true),
                Field::new(MODIFIED, time.clone(), true),
                Field::new(E_TAG, DataType::Utf8View, true),
                Field::new(CLASS, DataType::Utf8View, true),
                Field::new(TIER, DataType::Utf8View, true),
            ];
            for name in OTHERS {
                let kind = match name {
                    _ if name.starts_with("is_") => DataType::Boolean,
                    _ if name.ends_with("_date") => time.clone(),
                    _ => DataType::Utf8View,
                };
                fields.push(Field::new(name, kind, true));
            }
            Arc::new(Schema::new(fields))
        });
        SCHEMA.clone()
    }

    /// A column of [`Self::schema`]. Without versions, each row is the latest and no delete marker.
    pub fn column(&self, field: &Field) -> Result<ArrayRef> {
        let kind = field.data_type();
        let nulls = || Ok(new_null_array(kind, self.len()));
        let text = |column: &Option<BinaryViewArray>| {
            column.as_ref().map_or_else(nulls, |it| convert(it, kind))
        };
        let flags = |column: &Option<BooleanArray>, usual| {
            convert(&column.clone().unwrap_or_else(|| vec![usual; self.len()].into()), kind)
        };
        // Copying views is far quicker than a cast, which builds each row's anew.
        let spelled = |labels: &Labels| take(&convert(labels.values(), kind)?, labels.keys(), None);
        let column = match field.name().as_str() {
            KEY => convert(&self.keys, kind),
            VERSION_ID => text(&self.version_ids),
            IS_LATEST => flags(&self.is_latest, true),
            IS_DELETE_MARKER => flags(&self.is_delete_marker, false),
            SIZE => self.sizes.as_ref().map_or_else(nulls, |sizes| convert(sizes, kind)),
            MODIFIED => self
                .modified
                .clone()
                .map_or_else(nulls, |it| convert(&it.with_timezone_utc(), kind)),
            E_TAG => text(&self.e_tags),
            CLASS => self.classes.as_ref().map_or_else(nulls, spelled),
            TIER => self.tiers.as_ref().map_or_else(nulls, spelled),
            name => match self.others.iter().find(|(other, _)| *other == name) {
                // Arrow parses flags and times from text, but not from bytes.
                Some((_, bytes)) if bytes.data_type() == &DataType::BinaryView => {
                    convert(bytes, &DataType::Utf8View).and_then(|text| convert(&text, kind))
                }
                Some((_, column)) => convert(column, kind),
                None => nulls(),
            },
        };
        column.map_err(|error| Error::damaged("the report", error))
    }

    pub(crate) fn from_arrow(batch: &RecordBatch) -> Result<Self, String> {
        let column = |name: &str, kind: DataType| {
            let converted =
                batch.column_by_name(name).map(|column| convert(column, &kind)).transpose();
            converted.map_err(|error| format!("its column {name} has the wrong type: {error}"))
        };
        let bytes = |name| {
            column(name, DataType::BinaryView)
                .map(|array| array.map(|array| array.as_binary_view().clone()))
        };
        let flags = |name| {
            column(name, DataType::Boolean)
                .map(|array| array.map(|array| array.as_boolean().clone()))
        };
        let labels = |name| match batch
            .column_by_name(name)
            .and_then(|column| column.as_dictionary_opt())
        {
            Some(labels) => Ok(Some(labels.clone())),
            None => {
                let labels = bytes(name)?.map(|values| labels::from_values(&values));
                labels
                    .map(|labels| labels.ok_or_else(|| format!("its column {name} is not UTF-8")))
                    .transpose()
            }
        };
        // The zone is kept, since all times are UTC and a change of zone would shift them.
        let zone = match batch.column_by_name(MODIFIED).map(|times| times.data_type()) {
            Some(DataType::Timestamp(_, zone)) => zone.clone(),
            _ => None,
        };
        let modified = column(MODIFIED, DataType::Timestamp(TimeUnit::Millisecond, zone))?;
        let sizes: Option<Int64Array> =
            column(SIZE, DataType::Int64)?.map(|array| array.as_primitive().clone());
        if sizes.as_ref().and_then(arrow::compute::bit_or).is_some_and(|bits| bits < 0) {
            return Err("an object's size is negative".into());
        }
        let empty = || BinaryViewArray::new(vec![0; batch.num_rows()].into(), Vec::new(), None);
        let keys = bytes(KEY)?.unwrap_or_else(empty);
        if keys.null_count() > 0 {
            return Err("a row has no key".into());
        }
        Ok(Self {
            keys,
            sizes,
            modified: modified.map(|array| array.as_primitive().clone()),
            e_tags: bytes(E_TAG)?,
            version_ids: bytes(VERSION_ID)?,
            classes: labels(CLASS)?,
            tiers: labels(TIER)?,
            is_latest: flags(IS_LATEST)?,
            is_delete_marker: flags(IS_DELETE_MARKER)?,
            others: OTHERS
                .into_iter()
                .filter_map(|name| Some((name, batch.column_by_name(name)?.clone())))
                .collect(),
        })
    }
}

/// The column, if it has a value in `row`.
#[inline(always)]
fn at<A: Array>(column: &Option<A>, row: usize) -> Option<&A> {
    column.as_ref().filter(|array| array.is_valid(row))
}

fn label(column: &Option<Labels>, row: usize) -> Option<&str> {
    let labels = column.as_ref()?;
    Some(labels.values().as_string_opt::<i32>()?.value(labels.key(row)?))
        .filter(|label| !label.is_empty())
}

/// A cast that fails where the usual one would give null.
fn convert(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.data_type() == to {
        return Ok(array.slice(0, array.len()));
    }
    if array.data_type() == &DataType::Utf8 && to == &DataType::BinaryView {
        return Ok(Arc::new(StringViewArray::from(array.as_string::<i32>()).to_binary_view()));
    }
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}
