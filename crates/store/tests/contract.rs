//! One suite that every back end must pass.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use dandori_store::*;

fn execution(id: i64, name: &str, status: Status, listed: i64) -> ExecutionRow {
    let row =
        ExecutionRow::new(ExecutionId(id), "m".into(), name.into(), Kind::Standard, Time(listed));
    ExecutionRow { status, origin: vec![0, 255], ..row }
}

fn commit(store: &Store, change: impl FnOnce(&mut Changes)) {
    let mut changes = Changes::default();
    change(&mut changes);
    store.write().unwrap().commit_changes(changes, None).unwrap();
}

fn contract(store: &Store) {
    for part in [listings, state, later_writes_win, attempts, callbacks, documents, audit, cluster]
    {
        part(store);
    }
    let mut changes = Changes::default();
    changes.put_execution(execution(1000, "twice", Status::Running, 0));
    changes.put_execution(execution(1001, "twice", Status::Running, 0));
    assert!(store.write().unwrap().commit_changes(changes, None).is_err());
    assert_eq!(store.read().unwrap().execution(ExecutionId(1000)).unwrap(), None);
}

fn listings(store: &Store) {
    use Status::{Failed, Running, Succeeded};
    let (run, parent) = (MapRunId(9), ExecutionId(1));
    commit(store, |changes| {
        for (id, name, status, listed) in [
            (1, "ab", Succeeded, 30),
            (2, "aé", Failed, 10),
            (3, "B", Succeeded, 10),
            (4, "a", Running, 20),
        ] {
            changes.put_execution(execution(id, name, status, listed));
        }
        let child = execution(5, "child", Failed, 0);
        changes.put_execution(ExecutionRow { run: Some(run), parent: Some(parent), ..child });
    });
    let named = store.read().unwrap().executions_named(&[("m", "a\0"), ("m", "aé")]).unwrap();
    assert_eq!(named, [None, Some(execution(2, "aé", Failed, 10))]);

    let ids = |listing| {
        let rows = store.read().unwrap().list_executions(&listing).unwrap();
        Vec::from_iter(rows.iter().map(|row| row.id.0))
    };
    let all = Listing::oldest(&[Group::Machine("m")], &Status::ALL, 10);
    let only = |filter| ids(Listing { filter, ..all });
    assert_eq!(ids(all), [2, 3, 4, 1]);
    let after = Some((Time(20), ExecutionId(4)));
    assert_eq!(ids(Listing { oldest_first: false, after, limit: 1, ..all }), [3]);
    assert_eq!(only(Filter { name_prefix: Some("a"), ..Filter::default() }), [2, 4, 1]);
    let (started_since, started_until) = (Some(Time(11)), Some(Time(29)));
    assert_eq!(
        only(Filter { started_since, started_until, redriven: Some(false), ..Filter::default() }),
        [4]
    );
    let partitions = Some([1, 3].map(Partition::of).into_iter().collect());
    assert_eq!(only(Filter { partitions, listed_until: Some(Time(20)), ..Filter::default() }), [3]);
    let children = [Group::Parent(parent)];
    assert_eq!(ids(Listing { groups: &children, ..all }), [5]);

    let mut failed = store.read().unwrap().unexplained_failures(9).unwrap().remove(1);
    (failed.ended_in, failed.error) = (Some("Pay".into()), Some("Declined".into()));
    commit(store, |changes| changes.explain_failure(failed.clone()));
    assert_eq!(only(Filter { error: Some("Declined"), ..Filter::default() }), [2]);
    let ExecutionRow { machine, ended_in, error, .. } = failed;
    assert_eq!(
        store.read().unwrap().count_failures(None, &Filter::default()).unwrap(),
        [FailureCount { machine, ended_in, error, status: Failed, count: 1, last: Some(Time(10)) }]
    );

    commit(store, |changes| changes.set_child_status(ExecutionId(5), Status::PendingRedrive));
    let pending = store.read().unwrap().children(run, Status::PendingRedrive, None, 9).unwrap();
    assert_eq!(pending, [ExecutionId(5)]);

    let mut db = store.write().unwrap();
    db.forget_executions("m", 3).unwrap();
    assert!(db.has_more_executions("m", 0).unwrap() && !db.has_more_executions("m", 1).unwrap());
    db.forget_executions("m", 3).unwrap();
    db.commit().unwrap();
    drop(db);
    assert_eq!(
        ids(Listing { groups: &[Group::Machine("m"), Group::Kind(Kind::Standard)], ..all }),
        [0; 0]
    );
    assert_eq!(ids(Listing { groups: &[Group::Kind(Kind::Forgotten)], ..all }), [2, 3, 4, 1]);
}

fn state(store: &Store) {
    let (id, other) = (ExecutionId(65), ExecutionId(127));
    let run = MapRunRow {
        id: MapRunId(129),
        execution: id,
        arn: "run".into(),
        status: Status::Running,
        progress: Vec::new(),
    };
    commit(store, |changes| {
        changes.put_execution(execution(65, "e", Status::Running, 0));
        changes.append_history(id, 3, b"one".into());
        changes.append_history(id, 8, b"two".into());
        changes.put_frame(id, None, (0, b"open".into()));
        changes.put_frame(id, Some(0), (1, b"finished".into()));
        (0..2).for_each(|_| changes.put_payload(id, &[7; 32], "\"é\""));
        changes.set_timer(id, Some(Time(5)));
        changes.set_timer(other, Some(Time(5)));
        changes.put_map_run(run.clone(), Some(b"plan".into()));
        changes.put_log(id, AttemptKey(1), b"log".into());
        changes.set_damage(id, Some("a bit flipped"));
    });
    let mut db = store.read().unwrap();
    assert_eq!(db.history_after(id, 3, 9).unwrap(), [b"two"]);
    assert_eq!(db.last_event(id, u64::MAX).unwrap(), 8);
    let [None, Some(whole)] = &db.whole_executions(&[other, id]).unwrap()[..] else {
        unreachable!()
    };
    assert_eq!((&whole.frames[..], whole.timer), (&[(0, b"open".to_vec())][..], Some(Time(5))));
    assert_eq!(whole.row.damage.as_deref(), Some("a bit flipped"));
    assert_eq!(db.damaged_executions(Partitions::ALL).unwrap(), [id]);
    assert_eq!(db.finished_frames(id, 0).unwrap(), [(1, b"finished".to_vec())]);
    assert_eq!(db.payloads(&[(id, [7; 32]), (id, [8; 32])]).unwrap(), [Some("\"é\"".into()), None]);
    let (first, second) = ((Time(5), id), (Time(5), other));
    assert_eq!(db.timers(Partitions::ALL, None, 9).unwrap(), [first, second]);
    assert_eq!(db.timers(Partitions::ALL, Some(first), 9).unwrap(), [second]);
    assert_eq!(db.timers(Partitions::from_iter([other.partition()]), None, 9).unwrap(), [second]);
    assert_eq!(
        (db.running_map_runs(Partitions::ALL).unwrap(), db.highest_id().unwrap()),
        (whole.map_runs.clone(), 129)
    );
    assert_eq!(
        db.footprints(&[id]).unwrap(),
        [Footprint { bursts: 2, payloads: 1, attempts: 0, map_runs: 1 }]
    );
    drop(db);

    let ended = MapRunRow { status: Status::Succeeded, progress: b"done".into(), ..run };
    commit(store, |changes| changes.put_map_run(ended.clone(), None));
    assert_eq!(store.read().unwrap().map_run_plan(ended.id).unwrap().unwrap(), b"plan");
    assert_eq!(store.read().unwrap().map_run_named("run").unwrap(), Some(ended));

    commit(store, |changes| changes.delete_execution(id));
    let mut db = store.read().unwrap();
    assert_eq!(
        db.footprints(&[id]).unwrap(),
        [Footprint { bursts: 0, payloads: 0, attempts: 0, map_runs: 0 }]
    );
    assert!(
        db.log(id, AttemptKey(1)).unwrap().is_none()
            && db.finished_frames(id, 0).unwrap().is_empty()
    );
    assert_eq!(db.execution(id).unwrap(), None);
}

fn later_writes_win(store: &Store) {
    let id = ExecutionId(200);
    commit(store, |changes| changes.put_frame(id, Some(0), (1, b"stored".into())));
    commit(store, |changes| {
        changes.put_execution(execution(200, "later", Status::Running, 0));
        changes.put_frame(id, None, (0, b"old".into()));
        changes.put_frame(id, None, (2, b"gone".into()));
        changes.put_frame(id, Some(0), (3, b"joined".into()));
        let mut later = Changes::default();
        later.put_frame(id, None, (0, b"new".into()));
        later.delete_frame(id, 2);
        later.delete_finished_frames(id, 0);
        later.put_frame(id, Some(0), (4, b"next".into()));
        changes.append(later);
    });
    let mut db = store.read().unwrap();
    let whole = db.whole_executions(&[id]).unwrap().remove(0).unwrap();
    assert_eq!(whole.frames, [(0, b"new".to_vec())]);
    assert_eq!(db.finished_frames(id, 0).unwrap(), [(4, b"next".to_vec())]);
}

fn attempts(store: &Store) {
    let (execution, all) = (ExecutionId(1), Partitions::ALL);
    let queued = |attempt, ticket, queue: &str| AttemptRow {
        execution,
        attempt: AttemptKey(attempt),
        stage: Stage::Queued,
        holder: None,
        ticket: Ticket(ticket),
        queue: Some(queue.into()),
        record: Vec::new(),
        callback_of: None,
    };
    let held = AttemptRow { holder: Some(NodeId(400)), queue: None, ..queued(3, 0, "") };
    let rows = [queued(1, 9, "q"), queued(2, 8, "q"), held, queued(4, 1, "qq"), queued(5, 1, "r")];
    commit(store, |changes| rows.iter().for_each(|row| changes.put_attempt(row.clone())));
    let mut db = store.read().unwrap();
    assert_eq!(db.queues("").unwrap(), ["q", "qq", "r"]);
    assert_eq!(db.queues("q").unwrap(), ["q", "qq"]);
    assert!(db.queues("s").unwrap().is_empty());
    let (first, second) = (rows[1].place(), rows[0].place());
    assert_eq!(db.queued_attempts(all, "q", None, 9).unwrap(), [first, second]);
    assert_eq!(db.queued_attempts(all, "q", Some(first), 9).unwrap(), [second]);
    assert_eq!(db.attempts_to_adopt(NodeId(1), all).unwrap()[0].attempt, AttemptKey(3));
    assert!(db.attempts_to_adopt(NodeId(1), all.others()).unwrap().is_empty());
    drop(db);
    commit(store, |changes| changes.delete_attempt(execution, AttemptKey(3)));
    assert_eq!(store.read().unwrap().attempts_of(execution).unwrap().len(), 4);
}

fn callbacks(store: &Store) {
    let waiting = |execution, machine: &str| AttemptRow {
        execution: ExecutionId(execution),
        attempt: AttemptKey(1),
        stage: Stage::Submitted,
        holder: None,
        ticket: Ticket(0),
        queue: None,
        record: Vec::new(),
        callback_of: Some(machine.into()),
    };
    assert!(store.read().unwrap().machines_with_callbacks().unwrap().is_empty());
    let rows = [waiting(901, "b"), waiting(902, "a"), waiting(903, "b"), waiting(904, "b")];
    commit(store, |changes| rows.iter().for_each(|row| changes.put_attempt(row.clone())));
    let mut db = store.read().unwrap();
    assert_eq!(db.machines_with_callbacks().unwrap(), ["b", "a"]);
    assert_eq!(db.callbacks("b", 2).unwrap(), [rows[0].clone(), rows[2].clone()]);
    assert_eq!([2, 9].map(|most| db.count_callbacks("b", most).unwrap()), [2, 3]);
}

fn documents(store: &Store) {
    let mut db = store.write().unwrap();
    db.lock_documents().unwrap();
    for name in ["a/2", "b", "a/1", "A", "a/é", "a/3"] {
        db.set_document("kind", name, Some("body")).unwrap();
    }
    db.set_document("kind", "a/3", None).unwrap();
    db.count_edit().unwrap();
    let found = db.documents("kind", "a/", Some("a/1"), 9).unwrap();
    assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.0)), ["a/2", "a/é"]);
    assert_eq!(db.edits().unwrap(), 2);
}

fn audit(store: &Store) {
    use AuditKind::{Change, Stranger};
    let row = |kind, at, serial, who: &str, execution| AuditRow {
        kind,
        at: Time(at),
        serial,
        execution,
        who: who.to_owned(),
        address: String::new(),
        action: "Stop".to_owned(),
        target: "arn".to_owned(),
        detail: String::new(),
    };
    let rows = [
        row(Change, 10, 9, "Ana", None),
        row(Stranger, 20, 1, "unknown", None),
        row(Change, 20, 2, "bo", Some(ExecutionId(1))),
        row(Change, 30, 3, "hana", Some(ExecutionId(2))),
    ];
    commit(store, |changes| rows.into_iter().for_each(|row| changes.append_audit(row)));
    let serials = |rows: Vec<AuditRow>| Vec::from_iter(rows.iter().map(|row| row.serial));
    let list = |listing| serials(store.read().unwrap().audit(&listing).unwrap());
    let all = AuditListing {
        kinds: &AuditKind::ALL,
        since: Time(0),
        before: (Time(i64::MAX), 0),
        who: "",
        action: "",
        target: "",
        limit: 9,
    };
    assert_eq!(list(all), [3, 2, 1, 9]);
    assert_eq!(list(AuditListing { before: (Time(20), 2), limit: 1, ..all }), [1]);
    assert_eq!(list(AuditListing { who: "aNA", ..all }), [3, 9]);
    assert!(list(AuditListing { who: "%", ..all }).is_empty());

    let mut db = store.write().unwrap();
    let started = execution(1, "a", Status::Running, 10);
    assert_eq!(serials(db.audit_of(&started, "arn", 9).unwrap()), [2, 9]);
    assert_eq!(db.audit_time_from_end(Change, 2).unwrap(), Some(Time(10)));
    assert_eq!(db.audit_time_from_end(Change, 3).unwrap(), None);
    assert_eq!(db.audit_time_from_start(Change, Time(30), 2).unwrap(), Some(Time(20)));
    assert_eq!(db.audit_time_from_start(Change, Time(9), 2).unwrap(), None);
    db.delete_audit(Change, Time(20)).unwrap();
    db.commit().unwrap();
    drop(db);
    assert_eq!(list(all), [3, 1]);
}

fn cluster(store: &Store) {
    let (ours, theirs) = (Partition::of(3), Partition::of(4));
    let mut db = store.write().unwrap();
    assert!(db.now().unwrap() > Time(1_700_000_000_000));
    let node = db.add_node(Time(100)).unwrap();
    db.move_lease(ours, NodeId(0), node).unwrap();
    db.move_lease(ours, NodeId(0), NodeId(node.0 + 1)).unwrap();
    assert_eq!(db.leases().unwrap()[3], (ours, node));
    db.remove_node(node, Time(100)).unwrap();
    assert!(db.renew_node(node, Time(0)).unwrap());
    assert_eq!(db.nodes().unwrap(), [(node, Time(100))]);

    let mut changes = Changes::default();
    for (position, address) in
        (1..).zip([Address::Owner(ours), Address::Owner(theirs), Address::Node(node)])
    {
        changes.post(Position(position), address, b"mail".into());
    }
    db.commit_changes(changes, Some(node)).unwrap();
    let mail = |db: &mut Session| {
        let ranges = [Position(0)..=Position(1), Position(2)..=Position(9)];
        let found = db.mail(node, Partitions::from_iter([ours]), &ranges, 9).unwrap();
        Vec::from_iter(found.concat().iter().map(|(position, _)| position.0))
    };
    assert_eq!(mail(&mut db), [1, 3]);

    db.begin().unwrap();
    db.remove_node(node, Time(101)).unwrap();
    db.delete_dead_mail().unwrap();
    assert!(!db.renew_node(node, Time(0)).unwrap() && db.add_node(Time(100)).unwrap() > node);
    db.commit().unwrap();
    drop(db);
    let mut changes = Changes::default();
    changes.delete_mail(Position(1));
    let fenced = store.write().unwrap().commit_changes(changes, Some(node));
    assert!(matches!(fenced, Err(Error::Fenced)), "{fenced:?}");
    assert_eq!(mail(&mut store.read().unwrap()), [1]);
}

/// Fills a store with more rows than are copied at a time, and copies it to `to`.
fn copies(to: &Store) {
    let (from, id) = (Store::memory().unwrap(), ExecutionId(7));
    commit(&from, |changes| {
        changes.put_execution(ExecutionRow {
            machine: "copied".into(),
            ..execution(7, "e", Status::Running, 0)
        });
        (1..=300).for_each(|event| changes.append_history(id, event, b"burst".into()));
    });
    copy(&from, to).unwrap();
    assert_eq!(to.read().unwrap().history_after(id, 0, 999).unwrap().len(), 300);
    assert!(matches!(copy(&from, to), Err(Error::NotEmpty)));
    assert!(matches!(copy(&Store::memory().unwrap(), to), Err(Error::NothingToCopy)));
}

/// Leaves the store with no execution, and with the one edit that a copy counts.
fn copies_and_clears(store: &Store) {
    copies(store);
    commit(store, |changes| changes.delete_execution(ExecutionId(7)));
}

#[test]
fn sqlite() {
    let folder = tempfile::tempdir().unwrap();
    for store in [Store::memory().unwrap(), Store::sqlite(folder.path()).unwrap()] {
        copies_and_clears(&store);
        contract(&store);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    let url = std::env::var("DANDORI_TEST_DATABASE")
        .expect("DANDORI_TEST_DATABASE names an empty database");
    let store = Store::postgres(&url).unwrap();
    copies_and_clears(&store);
    contract(&store);
}

#[test]
fn a_folder_has_one_user_and_can_be_backed_up() {
    let (folder, restored) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = Store::sqlite(folder.path()).unwrap();
    assert!(matches!(Store::sqlite(folder.path()), Err(Error::Locked(_))));
    copies(&store);
    let file = restored.path().join(FILE_NAME);
    backup(folder.path(), &file).unwrap();
    assert!(backup(folder.path(), &file).is_err());
    let mut db = Store::sqlite(restored.path()).unwrap().read().unwrap();
    assert_eq!(db.last_event(ExecutionId(7), u64::MAX).unwrap(), 300);
}

fn edited_by_hand(sql: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Store::sqlite(folder.path()).unwrap().write().unwrap();
    db.set_document("kind", "name", Some("body")).unwrap();
    db.commit().unwrap();
    drop(db);
    rusqlite::Connection::open(folder.path().join(FILE_NAME)).unwrap().execute_batch(sql).unwrap();
    folder
}

#[test]
fn a_newer_schema_is_refused_untouched() {
    let folder = edited_by_hand(&format!("PRAGMA user_version = {}", VERSION + 1));
    let before = std::fs::read(folder.path().join(FILE_NAME)).unwrap();
    assert!(matches!(Store::sqlite(folder.path()), Err(Error::Newer { .. })));
    assert_eq!(std::fs::read(folder.path().join(FILE_NAME)).unwrap(), before);
}

#[test]
fn a_newer_schema_that_allows_it_is_used() {
    let folder = edited_by_hand(&format!(
        "PRAGMA user_version = {next}; INSERT INTO compatibility VALUES ({next}, {VERSION});
         ALTER TABLE executions ADD COLUMN owner TEXT NOT NULL DEFAULT ''; UPDATE edits SET total = 1",
        next = VERSION + 1
    ));
    contract(&Store::sqlite(folder.path()).unwrap());
}

#[test]
fn a_changed_document_fails_its_check() {
    let folder = edited_by_hand("UPDATE documents SET body = 'bodY'");
    let found = Store::sqlite(folder.path()).unwrap().read().unwrap().document("kind", "name");
    assert!(matches!(found, Err(Error::Damaged(_))));
}
