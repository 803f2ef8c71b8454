//! From a report's rows to the totals of every folder, in bounded memory and whatever the rows' order.
//!
//! First each thread sums rows into the folders that directly hold them, and spills those as sorted
//! runs, one for each depth. Then [`Levels`] merges the deepest runs, which yields those folders
//! finished and a run for their parents, and so on up to the root.
//!
//! No page of keys is skipped for its bounds: two keys of one folder may have a subfolder between them.

mod backlog;
mod classes;
mod levels;
mod order;
mod stencils;
mod stretches;
mod table;

use std::cmp::Reverse;

use dandori_inventory::{Columns, KeyRange, Part, Report, Stores};
use itertools::Itertools;

use self::classes::Classes;
pub(super) use self::levels::{Chunk, Levels};
use self::order::KeyOrder;
use self::stretches::Cuts;
use self::table::Table;
use super::progress::Meter;
use super::spill::Spill;
use super::{Observer, Result, Stage, workers};

/// What the threads' tables may hold together, and each at least.
const TABLE_BYTES: usize = 64 << 20;
const MIN_TABLE_BYTES: usize = 4 << 20;

/// Reads all of `report`, and notes in it the range of each file's keys. Also tells whether its rows are in order.
pub(super) fn roll_up(
    stores: &Stores,
    report: &mut Report,
    observer: &dyn Observer,
) -> Result<(Levels, bool)> {
    let threads = workers::readers(stores, report);
    roll_up_within(stores, report, threads, MIN_TABLE_BYTES.max(TABLE_BYTES / threads), observer)
}

fn roll_up_within(
    stores: &Stores,
    report: &mut Report,
    threads: usize,
    table_bytes: usize,
    observer: &dyn Observer,
) -> Result<(Levels, bool)> {
    let (spill, classes) = (Spill::new()?, Classes::default());
    let total = report.files.iter().fold(0u64, |sum, file| sum.saturating_add(file.size));
    let meter = Meter::start(observer, Stage::Reading, Some(total));

    let results = workers::share(threads, plan(stores, report).into_iter(), |jobs| {
        let mut table = Table::new(&spill, &classes, table_bytes);
        let (mut orders, mut cuts) = (Vec::new(), Cuts::default());
        for (index, part) in jobs {
            let file = &report.files[index];
            let mut order = KeyOrder::default();
            for batch in report.read_part(stores, file, Columns::TOTALS, &KeyRange::all(), part)? {
                let batch = batch?;
                stretches::cut(&batch.keys, &mut cuts);
                table.add(&batch, &mut cuts)?;
                order.append(KeyOrder::of(&batch.keys, cuts.is_sorted));
            }
            orders.push(((index, part.index), order));
            meter.add(file.size.saturating_add(part.index as u64) / part.of as u64);
        }
        Result::<_>::Ok((table.finish()?, orders))
    })?;
    let (runs, orders): (Vec<_>, Vec<_>) = results.into_iter().unzip();

    let mut files = vec![KeyOrder::default(); report.files.len()];
    for ((index, _), order) in orders.into_iter().flatten().sorted_by_key(|(place, _)| *place) {
        files[index].append(order);
    }
    for (file, order) in report.files.iter_mut().zip(&files) {
        file.keys = Some(order.range());
    }
    let mut whole = KeyOrder::default();
    files
        .into_iter()
        .sorted_by_key(|order| order.range().start)
        .for_each(|order| whole.append(order));
    Ok((Levels::new(&spill, runs.concat(), classes.into_list())?, whole.is_sorted()))
}

/// The parts of each file, the largest files first.
pub(super) fn plan(stores: &Stores, report: &Report) -> Vec<(usize, Part)> {
    let mut files: Vec<_> = report.files.iter().enumerate().collect();
    files.sort_by_key(|(_, file)| Reverse(file.size));
    let parts = workers::divider(stores, report);
    files
        .into_iter()
        .flat_map(|(index, file)| parts(file).into_iter().map(move |part| (index, part)))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use dandori_inventory::{Object, ReportWriter, State};
    use proptest::prelude::*;

    use super::*;
    use crate::storage::Totals;
    use crate::storage::listing::Listing;
    use crate::storage::summary::Summary;

    fn object() -> impl Strategy<Value = Object> {
        let state = prop::sample::select(vec![
            State::Current,
            State::Current,
            State::Noncurrent,
            State::DeleteMarker,
        ]);
        let size = prop::option::weighted(0.9, prop_oneof![Just(0u64), 0..300_000u64]);
        ("[a0é\n/-]{1,6}", size, prop::option::of("[AB]"), prop::option::of("[XY]"), state)
            .prop_map(|(key, size, storage_class, tier, state)| Object {
                key,
                size,
                storage_class,
                tier,
                state,
                ..Object::default()
            })
    }

    fn written(files: &[Vec<Object>]) -> (tempfile::TempDir, Report) {
        let folder = tempfile::tempdir().unwrap();
        let location = Stores::default().locate(folder.path().to_str().unwrap()).unwrap();
        let writer = ReportWriter::new(location, "b", chrono::Utc::now());
        files.iter().for_each(|objects| writer.write(objects).unwrap());
        (folder, Report::open(&writer.finish().unwrap()).unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(24) })]

        #[test]
        fn shuffled_rows_are_listed_and_summed_as_sorted_ones(
            kinds in prop::collection::vec(object(), 7),
            numbers in Just((0..500usize).collect_vec()).prop_shuffle(),
        ) {
            let shuffled = numbers.iter().map(|number| {
                let (folder, extension) = (["", "a/", "a/b/"][number % 3], ["jpg", "txt"][number % 2]);
                Object { key: format!("{folder}{}.{extension}", number / 6), ..kinds[number % 7].clone() }
            });
            let shuffled = shuffled.collect_vec();
            let sorted = shuffled.iter().cloned().sorted_by(|a, b| a.key.cmp(&b.key)).collect_vec();
            let [shuffled, sorted] = [shuffled, sorted].map(|objects| {
                let (_folder, mut report) = written(&[objects]);
                let (levels, _) = roll_up(&Stores::default(), &mut report, &|_| {}).unwrap();
                let (classes, mut folders) = (levels.classes.clone(), Vec::new());
                for chunk in levels.map(Result::unwrap) {
                    for (row, path) in chunk.paths.iter().flatten().enumerate() {
                        let folder = Summary::decode(chunk.details.value(row)).unwrap().into_folder(path, &classes).unwrap();
                        let (mut families, files) = Listing::decode(chunk.listings.value(row)).unwrap().into_parts();
                        let numbers = families.iter_mut().map(|it| it.numbers.take().map(|all| all.iter().collect_vec())).collect_vec();
                        folders.push((folder.totals, families, numbers, files));
                    }
                }
                folders
            });
            prop_assert_eq!(shuffled, sorted);
        }

        #[test]
        fn every_folder_gets_its_objects_however_often_tables_spill(
            mut files in prop::collection::vec(prop::collection::vec(object(), 0..60), 0..5),
            sort_each: bool,
            table_bytes in prop_oneof![Just(0), Just(1 << 20)],
        ) {
            if sort_each {
                files.iter_mut().for_each(|objects| objects.sort_by(|a, b| a.key.cmp(&b.key)));
            }
            let ((_folder, mut report), stores) = (written(&files), Stores::default());

            let mut expected = BTreeMap::from([(String::new(), Totals::default())]);
            for object in files.iter().flatten() {
                for end in object.key.match_indices('/').map(|(slash, _)| slash + 1).chain([0]) {
                    expected.entry(object.key[..end].to_owned()).or_default().add_object(object);
                }
            }

            let (levels, sorted) = roll_up_within(&stores, &mut report, 2, table_bytes, &|_| {}).unwrap();
            let all = KeyRange::all();
            let batches = report.files_in(&all).into_iter().flat_map(|file| report.read(&stores, file, Columns::TOTALS, &all).unwrap());
            let keys = batches.flat_map(|batch| batch.unwrap().keys.bytes_iter().map(<[u8]>::to_vec).collect_vec());
            prop_assert_eq!(sorted, keys.is_sorted());
            let classes = levels.classes.clone();
            let mut actual = BTreeMap::new();
            for chunk in levels {
                let chunk = chunk.unwrap();
                prop_assert!(chunk.paths.iter().is_sorted());
                for (row, (path, detail)) in chunk.paths.iter().flatten().zip(chunk.details.iter().flatten()).enumerate() {
                    let is_own = |it: &&Object| it.state == State::Current && it.key.strip_prefix(path).is_some_and(|name| !name.is_empty() && !name.contains('/'));
                    let (families, _) = Listing::decode(chunk.listings.value(row)).unwrap().into_parts();
                    prop_assert_eq!(families.iter().map(|it| it.files as usize).sum::<usize>(), files.iter().flatten().filter(is_own).count());
                    let folder = Summary::decode(detail).unwrap().into_folder(path, &classes).unwrap();
                    prop_assert_eq!(folder.folders as usize + 1, expected.keys().filter(|other| other.starts_with(path)).count());
                    prop_assert!(actual.insert(folder.path, folder.totals).is_none());
                }
            }
            prop_assert_eq!(actual, expected);
        }
    }
}
