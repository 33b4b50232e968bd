//! The table of tasks, whose index is in memory.
//!
//! Rows are kept in order of launch, so a commit writes a few pages at the end. With an index on
//! disk, ids in no order, as UUIDs are, would cost a page for each launch and each release.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::damaged;
use crate::resources::quoted;
use crate::store::Error;
use crate::store::format::{self, Placed};

/// Half the SHA-256 of a key. It stands in for the key, which takes several times the memory.
type Fingerprint = [u8; 16];

/// The id of each task's row. It is of no more use after a failed commit.
pub struct TaskRows(HashMap<Fingerprint, i64>);

impl TaskRows {
    pub fn read(connection: &Connection) -> Result<Self, Error> {
        let mut index = HashMap::new();
        let mut query = connection.prepare("SELECT id, key FROM tasks")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let key = row.get_ref(1)?.as_str().map_err(rusqlite::Error::from)?;
            if index.insert(fingerprint(key), row.get(0)?).is_some() {
                return Err(damaged(format_args!("the task {} is there twice", quoted(key))));
            }
        }
        Ok(Self(index))
    }

    pub fn write(&mut self, connection: &Connection, changes: &[Placed]) -> Result<(), Error> {
        let mut insert = connection.prepare_cached("INSERT INTO tasks VALUES (NULL, ?1, ?2)")?;
        let mut update = connection.prepare_cached("UPDATE tasks SET body = ?2 WHERE id = ?1")?;
        let mut delete = connection.prepare_cached("DELETE FROM tasks WHERE id = ?1")?;
        for Placed { key, record, .. } in changes {
            match (self.0.entry(fingerprint(key)), format::body(record)?) {
                (Entry::Vacant(row), Some(body)) => _ = row.insert(insert.insert([key, &body])?),
                (Entry::Occupied(row), Some(body)) => {
                    _ = update.execute(params![row.get(), body])?
                }
                (Entry::Occupied(row), None) => _ = delete.execute([row.remove()])?,
                (Entry::Vacant(_), None) => {}
            }
        }
        Ok(())
    }
}

fn fingerprint(key: &str) -> Fingerprint {
    let digest = Sha256::digest(key);
    std::array::from_fn(|at| digest[at])
}
