use std::fs;
use std::path::Path;

use rusqlite::Connection;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::store::Sqlite;

fn filled() -> TempDir {
    let dir = tempdir().unwrap();
    Sqlite::open(dir.path()).unwrap().commit(&every_kind()).unwrap();
    dir
}

fn run_sql(dir: &Path, sql: &str) {
    Connection::open(dir.join("offerd.db")).unwrap().execute_batch(sql).unwrap();
}

fn edit_bytes(dir: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(dir.join("offerd.db")).unwrap();
    edit(&mut bytes);
    fs::write(dir.join("offerd.db"), bytes).unwrap();
}

#[track_caller]
fn assert_refused_untouched(dir: &Path, words: &str) {
    let before = fs::read(dir.join("offerd.db")).ok();
    let outcome = Sqlite::open(dir).and_then(|mut store| store.load(&mut |_| Ok(())));
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words) && message.contains(dir.to_str().unwrap()), "{message}");
    assert!(fs::read(dir.join("offerd.db")).ok() == before, "the file was changed");
}

#[test]
fn keeps_the_store_contract() {
    let dir = tempdir().unwrap();
    keeps_the_contract(|_| Sqlite::open(&dir.path().join("new/data")).unwrap());
}

#[test]
fn tasks_of_one_shape_share_their_resources() {
    let dir = tempdir().unwrap();
    let mut store = Sqlite::open(dir.path()).unwrap();
    store.commit(&[task("a", "cpus:1;mem:2"), task("b", "cpus:1;mem:2")]).unwrap();
    let [Record::Task(.., Some(a)), Record::Task(.., Some(b))] = &loaded(&mut store)[..] else {
        panic!("two tasks were stored");
    };
    assert!(std::ptr::eq(a.resources.entries(), b.resources.entries()));
}

#[test]
fn a_locked_store_is_refused() {
    let dir = filled();
    let first = Sqlite::open(dir.path()).unwrap();
    assert_refused_untouched(dir.path(), "another offerd has locked it");
    drop(first);
    let other = Connection::open(dir.path().join("offerd.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_refused_untouched(dir.path(), "another program has locked it");
}

#[test]
fn a_newer_store_is_refused() {
    let dir = filled();
    run_sql(dir.path(), "PRAGMA user_version = 99");
    assert_refused_untouched(dir.path(), "format version 99");
}

#[test]
fn a_foreign_database_is_refused() {
    let dir = tempdir().unwrap();
    run_sql(dir.path(), "CREATE TABLE recipes (name TEXT)");
    assert_refused_untouched(dir.path(), "another program's database");
}

#[test]
fn a_damaged_store_is_refused() {
    let harms: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[..100].fill(b'x'),
        |bytes| bytes[8192..12288].fill(0xff),
    ];
    for harm in harms {
        let dir = filled();
        edit_bytes(dir.path(), harm);
        assert_refused_untouched(dir.path(), "damaged");
    }

    let dir = filled();
    run_sql(dir.path(), "UPDATE tasks SET body = '{}' WHERE key = 'web/db'");
    assert_refused_untouched(dir.path(), "the record \"web/db\" in tasks is damaged");

    run_sql(dir.path(), "INSERT INTO tasks SELECT NULL, key, body FROM tasks WHERE key = 'web/db'");
    assert_refused_untouched(dir.path(), "the task \"web/db\" is there twice");

    fs::rename(dir.path().join("offerd.db"), dir.path().join("offerd.db-wal")).unwrap();
    assert_refused_untouched(dir.path(), "its log is still there");
}
