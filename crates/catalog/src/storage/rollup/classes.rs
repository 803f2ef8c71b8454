//! Numbering the classes of a report's rows.

use arrow::array::Array;
use dandori_inventory::{Batch, Labels, State};
use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::storage::summary::ClassId;
use crate::storage::{Class, Error, Result};

/// AWS has about forty. Far more means that the column holds something else.
const MAX_CLASSES: usize = 1024;
const STATES: usize = 3;

/// The classes that any thread has met.
#[derive(Default)]
pub(super) struct Classes(Mutex<IndexSet<Class>>);

impl Classes {
    pub fn into_list(self) -> Vec<Class> {
        self.0.into_inner().into_iter().collect()
    }

    fn id(&self, class: Class) -> Result<ClassId> {
        let (id, _) = self.0.lock().insert_full(class);
        if id < MAX_CLASSES { Ok(id as ClassId) } else { Err(too_many()) }
    }
}

fn too_many() -> Error {
    Error::Refused(format!(
        "the report has over {MAX_CLASSES} combinations of storage class and access tier"
    ))
}

/// The classes of one batch. Rows get codes made of their dictionary keys, so that no text is compared.
pub(super) struct BatchClasses<'a> {
    all: &'a Classes,
    /// For each row. Rows with equal codes have the same class.
    pub codes: Vec<u32>,
    /// For each code, once it is met.
    ids: Vec<Option<(ClassId, State)>>,
}

impl<'a> BatchClasses<'a> {
    pub fn new(all: &'a Classes) -> Self {
        Self { all, codes: Vec::new(), ids: Vec::new() }
    }

    pub fn start(&mut self, batch: &Batch) -> Result<()> {
        self.codes.clear();
        self.codes.resize(batch.len(), 0);
        if batch.has_versions() {
            self.codes
                .iter_mut()
                .enumerate()
                .for_each(|(row, code)| *code = batch.state(row) as u32);
        }
        let mut radix = STATES;
        for labels in [&batch.classes, &batch.tiers].into_iter().flatten() {
            let scale = radix as u32;
            radix *= labels.values().len() + 1;
            if radix > MAX_CLASSES * MAX_CLASSES {
                return Err(too_many());
            }
            self.add_digit(labels, scale);
        }
        self.ids.clear();
        self.ids.resize(radix, None);
        Ok(())
    }

    /// Null is the digit 0.
    fn add_digit(&mut self, labels: &Labels, scale: u32) {
        let mut add = |(start, end): (usize, usize)| {
            for (code, &key) in
                self.codes[start..end].iter_mut().zip(&labels.keys().values()[start..end])
            {
                *code += (key as u32 + 1) * scale;
            }
        };
        match labels.nulls() {
            Some(nulls) => nulls.valid_slices().for_each(add),
            None => add((0, labels.len())),
        }
    }

    /// More than any code.
    pub fn limit(&self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub fn of_row(&mut self, batch: &Batch, row: usize) -> Result<(ClassId, State)> {
        match self.ids[self.codes[row] as usize] {
            Some(known) => Ok(known),
            None => self.look_up(batch, row),
        }
    }

    #[cold]
    fn look_up(&mut self, batch: &Batch, row: usize) -> Result<(ClassId, State)> {
        let ((name, tier), state) = (batch.class(row), batch.state(row));
        let id = self.all.id(Class {
            name: name.map(str::to_owned),
            tier: tier.map(str::to_owned),
            state,
        })?;
        Ok(*self.ids[self.codes[row] as usize].insert((id, state)))
    }
}
