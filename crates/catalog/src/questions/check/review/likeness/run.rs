//! A numbered run of files or folders, and what it lacks.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::super::mode::mode;
use super::super::time::calendar::DateFields;
use super::super::tree::Node;
use super::{MIN_UNITS, Member};
use crate::questions::check::Evidence;
use crate::storage::listing::name::Form;
use crate::storage::listing::{Family, Grain, Numbers};

/// A grid is held in memory, so a larger one is not searched.
const MAX_CELLS: u64 = 2_000_000;
/// So many equal jumps in a row are another step, and counting more of them would tell nothing.
const MAX_JUMPS: u64 = 1000;

/// The names of one shape in one folder.
pub(super) struct Run<'t> {
    numbers: Cow<'t, Numbers>,
    /// The last name, and its form.
    name: Cow<'t, str>,
    form: Form,
    is_padded: bool,
}

/// What a run lacks.
#[derive(Default)]
pub(super) struct Gaps {
    /// How many separate places, and how many names in all.
    pub places: u64,
    pub names: u64,
    /// The first of them, each as the numbers of its name.
    pub examples: Vec<Vec<u64>>,
    /// Whether the names say how many there should be.
    pub is_declared: bool,
}

/// Some values in a row that are not there.
struct Absence {
    first: u64,
    step: u64,
    count: u64,
}

impl<'t> Run<'t> {
    /// The run that a member is, if it is just one.
    pub fn of(member: &Member<'t>) -> Option<Self> {
        match member.families[..] {
            [family] => Self::of_family(family),
            [] if member.folders.iter().map(|it| &it.form.shape).all_equal() => {
                Self::of_folders(&member.folders)
            }
            _ => None,
        }
    }

    pub fn len(&self) -> u64 {
        self.numbers.count()
    }

    pub fn is_of_folders(&self) -> bool {
        self.name.ends_with('/')
    }

    /// The name that has these numbers.
    pub fn spell(&self, values: &[u64]) -> String {
        self.form.spell(&self.name, values, self.is_padded)
    }

    pub fn fields(&self) -> usize {
        self.form.fields.len()
    }

    /// The last of the numbers in the names that is not the same in all.
    pub fn counting_field(&self) -> Option<usize> {
        let (first, _) = self.numbers.ends()?;
        let varying = self.numbers.iter().fold(0, |bits, number| bits | (number ^ first));
        (0..self.fields()).rfind(|&field| self.form.field(varying, field) != 0)
    }

    /// That number of each name.
    pub fn values(&self, field: usize) -> impl Iterator<Item = u64> {
        self.numbers.iter().map(move |number| self.form.field(number, field))
    }

    /// The last name with another value in one field.
    pub fn name_with(&self, field: usize, value: u64) -> String {
        let mut values = self.form.values(self.name.as_bytes());
        values[field] = value;
        self.spell(&values)
    }

    pub fn all_of(member: &Member<'t>, node: &'t Node) -> Vec<Self> {
        let mut folders = member.folders.clone();
        folders.sort_by_key(|folder| &folder.form.shape);
        let folders = folders.chunk_by(|a, b| a.form.shape == b.form.shape);
        // A short id may happen to be all digits, which puts its file in another family.
        let may_have_strays = |family: &Family| {
            let extension = |it: &'t Family| it.shape.rsplit('.').next();
            let mut others = node.now.files.families.iter().filter(|it| it.shape != family.shape);
            family.shape.contains('*')
                && others.any(|it| extension(it) == family.shape.rsplit('.').next())
        };
        let families = member.families.iter().filter(|it| it.files > 1 && !may_have_strays(it));
        let runs = folders.filter(|all| all.len() > 1).filter_map(Self::of_folders);
        runs.chain(families.filter_map(|family| Self::of_family(family))).collect()
    }

    fn of_family(family: &'t Family) -> Option<Self> {
        let (numbers, name) = (Cow::Borrowed(family.numbers.as_ref()?), &family.last.name);
        Some(Self {
            numbers,
            name: name.into(),
            form: family.form(),
            is_padded: family.is_padded(),
        })
    }

    fn of_folders(folders: &[&Node]) -> Option<Self> {
        let numbers: Vec<u128> = folders.iter().map(|it| it.number()).collect::<Option<_>>()?;
        let name = format!("{}/", folders.last()?.name());
        Some(Self {
            numbers: Cow::Owned(numbers.into_iter().sorted().dedup().collect()),
            form: Form::of(name.as_bytes(), Grain::Shape),
            name: name.into(),
            is_padded: folders.iter().map(|folder| folder.path.len()).all_equal(),
        })
    }

    pub fn gaps(&self) -> Gaps {
        let (declared, mut gaps) = (self.declared_length(), Gaps::default());
        if declared.is_none() && self.numbers.is_even() {
            return gaps;
        }
        let date = DateFields::find(&self.form, &self.name);
        let field = self.counting_field().filter(|it| date.is_none_or(|date| *it >= date.end()));
        let Some((field, (first, last))) = field.zip(self.numbers.ends()) else { return gaps };
        if self.form.leading(first, field) != self.form.leading(last, field) {
            return self.gaps_of_grid(field, date.is_some());
        }
        let absences = match declared.filter(|(counted, _)| *counted == field) {
            Some((_, length)) => {
                gaps.is_declared = true;
                let ends = [first, last].map(|it| self.form.field(it, field));
                let start = u64::from(ends[0] == 1 || ends[1] == length);
                let is_short = self.len() < length;
                lacking_of_declared(self.values(field), start..start + length * u64::from(is_short))
            }
            None => lacking_inside(self.values(field)),
        };
        absences.into_iter().for_each(|absence| gaps.add(self.form.unpack(first), field, absence));
        gaps
    }

    /// Names such as `lane2_read1` are a grid: the numbers before the counting `field` pick a row.
    fn gaps_of_grid(&self, field: usize, is_dated: bool) -> Gaps {
        let mut gaps = Gaps::default();
        if self.len() > MAX_CELLS {
            return gaps;
        }
        let rows = self.numbers.iter().chunk_by(|number| self.form.leading(*number, field));
        let rows = rows.into_iter().map(|(_, row)| row.collect_vec()).collect_vec();
        let columns = |row: &[u128]| row.iter().map(|it| self.form.field(*it, field)).collect_vec();
        let is_usual = |((length, _), agreeing): &((usize, Vec<u64>), usize)| {
            let is_telling = *length <= MIN_UNITS || *agreeing >= MIN_UNITS - 1;
            is_telling && rows.len() - agreeing <= (rows.len() / 5).max(1)
        };
        let usual = mode(rows.iter().map(|row| (row.len(), columns(row)))).filter(is_usual);
        for (at, row) in rows.iter().enumerate() {
            let (own, values) = (columns(row), self.form.unpack(row[0]));
            let Some(((_, usual), _)) = &usual else {
                let absences = lacking_inside(own.into_iter());
                absences.into_iter().for_each(|absence| gaps.add(values.clone(), field, absence));
                continue;
            };
            // A long grid, such as hours by day, may begin and end within a row.
            let is_long = is_dated || usual.len() > MIN_UNITS;
            let is_beyond = |value: u64| {
                at == 0 && is_dated && value < own[0]
                    || at + 1 == rows.len() && is_long && value > own[own.len() - 1]
            };
            let absent =
                usual.iter().filter(|it| own.binary_search(it).is_err() && !is_beyond(**it));
            if own.iter().all(|it| usual.binary_search(it).is_ok()) {
                let places = gaps.places;
                for &first in absent {
                    gaps.add(values.clone(), field, Absence { first, step: 0, count: 1 });
                    gaps.places = places + 1;
                }
            }
        }
        gaps
    }

    /// The field that counts and the stated length, of names such as `part-3-of-8`.
    fn declared_length(&self) -> Option<(usize, u64)> {
        let says_of = |(a, b): (&Range<usize>, &Range<usize>)| {
            self.name[a.end..b.start].trim_matches(['-', '_', '.']) == "of"
        };
        let field = self.form.fields.iter().tuple_windows().position(says_of)?;
        Some((field, self.form.field(self.numbers.ends()?.0, field + 1)))
    }
}

impl Gaps {
    /// Adds what is absent from one `field` of names that have these `values` otherwise.
    fn add(&mut self, mut values: Vec<u64>, field: usize, Absence { first, step, count }: Absence) {
        self.places += 1;
        self.names += count;
        for place in (0..count).take(Evidence::MAX_EXAMPLES - self.examples.len()) {
            values[field] = first + place * step;
            self.examples.push(values.clone());
        }
    }
}

/// The gaps among rising values.
fn lacking_inside(values: impl Iterator<Item = u64>) -> Vec<Absence> {
    // Each stretch of equal steps as its length, its last value but one, and its step.
    let steps = values.tuple_windows().map(|(a, b)| (1, a, b - a));
    let stretches =
        steps.coalesce(|a, b| if a.2 == b.2 { Ok((a.0 + 1, b.1, b.2)) } else { Err((a, b)) });
    let stretches: Vec<(u64, u64, u64)> = stretches.collect();
    let counts = stretches.iter().map(|it| (it.2, it.0)).into_grouping_map().sum();
    let length = counts.values().sum::<u64>() + 1;
    let Some((step, _)) = counts.into_iter().max_by_key(|(step, count)| (*count, Reverse(*step)))
    else {
        return Vec::new();
    };
    let mut absences = Vec::new();
    for (times, last, distance) in stretches.into_iter().filter(|it| it.2 != step) {
        // A long or uneven jump starts another series. It lacks nothing, but makes the run less of one.
        let absent = (distance - 1) / step;
        let count = if absent * 2 <= length && distance % step == 0 { absent } else { 0 };
        let jumps = (0..times.min(MAX_JUMPS)).rev();
        absences.extend(jumps.map(|back| Absence {
            first: last - back * distance + step,
            step,
            count,
        }));
    }
    absences
}

/// What rising values lack of those that are `due`.
fn lacking_of_declared(values: impl Iterator<Item = u64>, due: Range<u64>) -> Vec<Absence> {
    let (mut next, mut absences) = (due.start, Vec::new());
    for value in values.filter(|value| due.contains(value)).chain([due.end]) {
        absences.extend((value > next).then(|| Absence {
            first: next,
            step: 1,
            count: value - next,
        }));
        next = value + 1;
    }
    absences
}
