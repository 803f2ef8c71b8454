//! One suite that every back end must pass.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use dandori_store::*;

fn execution(number: i64, name: &str, status: i64, listed: i64) -> ExecutionRow {
    ExecutionRow {
        number,
        name: name.into(),
        machine: "m".into(),
        status,
        listed,
        started: listed,
        origin: vec![0, 255],
        ..Default::default()
    }
}

/// Leaves `store` as it found it: each part works in a transaction that it does not commit.
fn contract(store: &Store) {
    for part in [listings, state, attempts, documents, cluster] {
        part(&mut store.write().unwrap());
    }
    assert_eq!(store.read().unwrap().highest_number().unwrap(), 0);

    let mut db = store.write().unwrap();
    db.insert_execution(&execution(1, "twice", 0, 0)).unwrap();
    let clash = db.insert_execution(&execution(2, "twice", 0, 0)).and_then(|()| db.commit());
    assert!(clash.is_err());
    drop(db);
    assert_eq!(store.write().unwrap().execution(1).unwrap(), None);
}

fn listings(db: &mut Session) {
    for (number, name, status, listed) in
        [(1, "ab", 1, 30), (2, "aé", 2, 10), (3, "B", 1, 10), (4, "a", 0, 20)]
    {
        db.insert_execution(&execution(number, name, status, listed)).unwrap();
    }
    db.insert_execution(&ExecutionRow { run: 9, parent: 1, ..execution(5, "child", 2, 0) })
        .unwrap();
    assert_eq!(db.execution_named("m", "aé").unwrap(), Some(execution(2, "aé", 2, 10)));
    assert_eq!(db.execution_named("m", "a\0").unwrap(), None);

    let numbers = |db: &mut Session, listing| {
        Vec::from_iter(db.list_executions(&listing).unwrap().iter().map(|row| row.number))
    };
    let all = Listing::oldest(&[Group::Machine("m")], &[0, 1, 2], 10);
    assert_eq!(numbers(db, all), [2, 3, 4, 1]);
    assert_eq!(
        numbers(db, Listing { oldest_first: false, after: Some((20, 4)), limit: 1, ..all }),
        [3]
    );
    assert_eq!(
        numbers(
            db,
            Listing { filter: Filter { name_prefix: Some("a"), ..Filter::default() }, ..all }
        ),
        [2, 4, 1]
    );
    let window = Filter {
        started_since: Some(11),
        started_until: Some(29),
        redriven: Some(false),
        version: Some(""),
        ..Filter::default()
    };
    assert_eq!(numbers(db, Listing { filter: window, ..all }), [4]);
    assert_eq!(numbers(db, Listing { groups: &[Group::Parent(1)], ..all }), [5]);
    db.restate_children(9, 2, 5).unwrap();
    assert_eq!(numbers(db, Listing::oldest(&[Group::Run(9)], &[5], 10)), [5]);
    db.forget_executions("m").unwrap();
    assert_eq!(
        numbers(
            db,
            Listing { groups: &[Group::Machine("m"), Group::Type { express: false }], ..all }
        ),
        [0; 0]
    );
    assert_eq!(numbers(db, Listing { groups: &[Group::Forgotten], ..all }), [2, 3, 4, 1]);
}

fn state(db: &mut Session) {
    db.insert_execution(&execution(65, "e", 0, 0)).unwrap();
    db.append_history(65, 3, b"one").unwrap();
    db.append_history(65, 8, b"two").unwrap();
    assert_eq!(
        (db.history_after(65, 3, 9).unwrap(), db.last_event(65, i64::MAX).unwrap()),
        (vec![b"two".to_vec()], 8)
    );
    for (frame, record) in
        [(0, Some(&b"old"[..])), (1, Some(b"gone")), (0, Some(b"new")), (1, None)]
    {
        db.set_frame(65, frame, record).unwrap();
    }
    assert_eq!(db.frames(65).unwrap(), [(0, b"new".to_vec())]);
    (0..2).for_each(|_| db.put_payload(65, b"digest", "\"é\"").unwrap());
    assert_eq!(db.payload(65, b"digest").unwrap().unwrap(), "\"é\"");
    for (execution, due) in [(65, Some(9)), (127, Some(7)), (65, Some(5)), (2, Some(1)), (2, None)]
    {
        db.set_timer(execution, due).unwrap();
    }
    assert_eq!(db.earliest_timers(Partitions::ALL, 9).unwrap(), [(65, 5), (127, 7)]);
    assert_eq!(db.earliest_timers(Partitions::from_iter([63]), 9).unwrap(), [(127, 7)]);
    db.insert_map_run(&MapRunRow {
        number: 129,
        execution: 65,
        arn: "run".into(),
        ..Default::default()
    })
    .unwrap();
    assert_eq!(
        (db.running_map_runs(Partitions::ALL).unwrap(), db.highest_number().unwrap()),
        (vec![129], 129)
    );
    db.update_map_run(129, 1, b"done").unwrap();
    assert_eq!(db.map_run_named("run").unwrap().unwrap().progress, b"done");
    db.put_log(65, 1, b"log").unwrap();
    db.delete_execution(65).unwrap();
    assert_eq!(
        (
            db.highest_number().unwrap(),
            db.last_event(65, i64::MAX).unwrap(),
            db.logs(65, 9).unwrap().len()
        ),
        (0, 0, 0)
    );
    assert_eq!((db.payload(65, b"digest").unwrap(), db.frames(65).unwrap()), (None, Vec::new()));
    db.reclaim().unwrap();
}

fn attempts(db: &mut Session) {
    let queued = |attempt, ticket| AttemptRow {
        execution: 1,
        attempt,
        ticket,
        queue: "q".into(),
        ..Default::default()
    };
    let held = AttemptRow { holder: 4, queue: String::new(), ..queued(3, 0) };
    for row in [&queued(1, 9), &queued(2, 8), &queued(3, 7), &held] {
        db.put_attempt(row).unwrap();
    }
    assert_eq!(db.queued_attempts(Partitions::ALL, "q", 9).unwrap(), [queued(2, 8), queued(1, 9)]);
    assert_eq!(db.held_attempts().unwrap(), [held]);
    db.delete_attempt(1, 3).unwrap();
    assert_eq!((db.attempt(1, 3).unwrap(), db.attempts_of(1).unwrap().len()), (None, 2));
}

fn documents(db: &mut Session) {
    db.lock_documents().unwrap();
    ["a/2", "b", "a/1", "A", "a/é"]
        .iter()
        .for_each(|name| db.set_document("kind", name, Some("body")).unwrap());
    db.mark().unwrap();
    db.set_document("kind", "a/2", None).unwrap();
    assert_eq!(db.document("kind", "a/2").unwrap(), None);
    db.undo().unwrap();
    let names = Vec::from_iter(
        db.documents("kind", "a/", Some("a/1"), 9).unwrap().into_iter().map(|it| it.0),
    );
    assert_eq!(
        (names, db.document_edits().unwrap()),
        (vec!["a/2".to_owned(), "a/é".to_owned()], 1)
    );
}

fn cluster(db: &mut Session) {
    assert!(db.now().unwrap() > 1_700_000_000_000);
    let node = db.add_node(100).unwrap();
    db.move_lease(3, 0, node).unwrap();
    db.move_lease(3, 0, node + 1).unwrap();
    assert_eq!(db.leases().unwrap()[3], (3, node));
    let positions = [3, 4, -node].map(|address| db.post(address, b"mail").unwrap());
    let mail = |db: &mut Session| {
        Vec::from_iter(db.mail(Partitions::from_iter([3]), node, 9).unwrap().iter().map(|it| it.0))
    };
    db.remove_node(node, 100).unwrap();
    assert!(db.hold_node(node, 0).unwrap());
    assert_eq!(
        (mail(db), db.nodes().unwrap()),
        (vec![positions[0], positions[2]], vec![(node, 100)])
    );
    db.remove_node(node, 101).unwrap();
    db.delete_dead_mail().unwrap();
    db.delete_mail(positions[0]).unwrap();
    assert!(!db.hold_node(node, 0).unwrap() && mail(db).is_empty());
    assert!(db.add_node(100).unwrap() > node);
}

/// Fills a store with more rows than are copied at a time, and copies it to `to`.
fn copies(to: &Store) {
    let from = Store::memory().unwrap();
    let mut db = from.write().unwrap();
    db.insert_execution(&execution(1, "e", 0, 0)).unwrap();
    (0..300).for_each(|event| db.append_history(1, event + 1, b"burst").unwrap());
    db.commit().unwrap();
    drop(db);
    copy(&from, to).unwrap();
    assert_eq!(to.read().unwrap().history_after(1, 0, 999).unwrap().len(), 300);
    assert!(matches!(copy(&from, to), Err(Error::NotEmpty)));
    assert!(matches!(copy(&Store::memory().unwrap(), to), Err(Error::NothingToCopy)));
}

#[test]
fn sqlite() {
    let folder = tempfile::tempdir().unwrap();
    for store in [Store::memory().unwrap(), Store::sqlite(folder.path()).unwrap()] {
        contract(&store);
        copies(&store);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    let url = std::env::var("DANDORI_TEST_DATABASE")
        .expect("DANDORI_TEST_DATABASE names an empty database");
    let store = Store::postgres(&url).unwrap();
    contract(&store);
    copies(&store);
}

#[test]
fn a_folder_has_one_user_and_can_be_backed_up_while_in_use() {
    let (folder, restored) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = Store::sqlite(folder.path()).unwrap();
    assert!(matches!(Store::sqlite(folder.path()), Err(Error::Locked(_))));
    copies(&store);
    let file = restored.path().join(FILE_NAME);
    backup(folder.path(), &file).unwrap();
    assert!(backup(folder.path(), &file).is_err());
    assert_eq!(
        Store::sqlite(restored.path()).unwrap().read().unwrap().last_event(1, i64::MAX).unwrap(),
        300
    );
}

#[test]
fn a_newer_schema_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    drop(Store::sqlite(folder.path()).unwrap());
    let file = folder.path().join(FILE_NAME);
    rusqlite::Connection::open(&file)
        .unwrap()
        .pragma_update(None, "user_version", VERSION + 1)
        .unwrap();
    let before = std::fs::read(&file).unwrap();
    assert!(matches!(Store::sqlite(folder.path()), Err(Error::Newer { .. })));
    assert_eq!(std::fs::read(&file).unwrap(), before);
}
