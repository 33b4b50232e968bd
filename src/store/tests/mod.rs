//! What every back end must do, and what is particular to each.

mod archive;
mod backup;
#[path = "../../../tests/support/database.rs"]
mod database;
mod jobs;
mod postgres;
mod queue;
mod reclaim;
mod sample;
mod sqlite;
mod usage;

use self::sample::{after_tasks, every_kind, task};
use super::{Store, format};
use crate::allocator::{Record, Time};

fn loaded(store: &mut dyn Store) -> Vec<Record> {
    let mut records = Vec::new();
    store
        .load(&mut |record| {
            records.push(record);
            Ok(())
        })
        .unwrap();
    records
}

/// Volumes compare by id alone, so what they carry along is compared as it is written.
fn assert_same(found: &[Record], wanted: &[Record]) {
    assert_eq!(found, wanted);
    let bodies = |records: &[Record]| -> Vec<_> {
        records.iter().map(|record| format::body(record).unwrap()).collect()
    };
    assert_eq!(bodies(found), bodies(wanted));
}

/// `open` starts a store on the same data each time.
fn keeps_the_contract<S: Store>(open: impl Fn(Time) -> S) {
    let mut store = open(Time(1000));
    assert_eq!(store.begin_run(Time(1000)).unwrap(), 1000);
    assert_eq!(loaded(&mut store), []);
    archive::keeps_the_contract(&mut store);

    let mut wanted = every_kind();
    let backwards: Vec<_> = wanted.iter().rev().cloned().collect();
    store.commit(&backwards).unwrap();
    store.commit(&[]).unwrap();
    drop(store);

    let mut store = open(Time(5));
    assert_eq!(store.begin_run(Time(5)).unwrap(), 1001, "a clock that went back is no excuse");
    assert_same(&loaded(&mut store), &wanted);

    // The last record of a name wins, within a commit and across commits.
    let gone = |id: &str| Record::Task("web".parse().unwrap(), id.parse().unwrap(), None);
    store.commit(&[task("x", "cpus:1"), task("y", "cpus:1"), task("z", "cpus:1")]).unwrap();
    store.commit(&[task("w", "cpus:1"), gone("w"), gone("x"), task("x", "cpus:2")]).unwrap();
    store.commit(&[gone("y"), gone("never"), task("z", "cpus:3"), task("z", "cpus:4")]).unwrap();
    let tasks_end = wanted.len() - after_tasks().len();
    wanted.splice(tasks_end..tasks_end, [task("x", "cpus:2"), task("z", "cpus:4")]);
    drop(store);

    let mut store = open(Time(9000));
    assert_eq!(store.begin_run(Time(9000)).unwrap(), 9000);
    assert_same(&loaded(&mut store), &wanted);

    store.commit(&reclaim::records()).unwrap();
    let found = loaded(&mut store);
    reclaim::records().iter().for_each(|record| assert!(found.contains(record), "{record:?}"));
}
