//! The commands of the latest launches, which their agents are about to ask for. It spares them a
//! read of the store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::allocator::{ArchiveChange, Archived, CommandId, Record, TaskCommand};

const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct RecentCommands(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Oldest first, as ids rise.
    commands: BTreeMap<CommandId, Arc<TaskCommand>>,
    bytes: usize,
}

impl RecentCommands {
    pub fn add_from(&self, stored: &[Record]) {
        for record in stored {
            if let Record::Archive(ArchiveChange::Put(Archived::Command(id, command), _)) = record {
                self.kept().add(*id, command.clone());
            }
        }
    }

    /// Most are asked for once, so it is kept no longer.
    pub fn take(&self, id: CommandId) -> Option<Arc<TaskCommand>> {
        self.kept().take(id)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn add(&mut self, id: CommandId, command: Arc<TaskCommand>) {
        self.take(id);
        self.bytes += command.bytes();
        self.commands.insert(id, command);
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.commands.pop_first()
        {
            self.bytes -= oldest.bytes();
        }
    }

    fn take(&mut self, id: CommandId) -> Option<Arc<TaskCommand>> {
        self.commands.remove(&id).inspect(|command| self.bytes -= command.bytes())
    }
}

#[test]
fn the_oldest_commands_go_once_they_take_too_much() {
    let id = |serial| CommandId { epoch: 1, serial };
    let shell = "x".repeat(MOST_BYTES / 4);
    let command = Arc::new(TaskCommand::new(crate::allocator::Program::Shell { shell }));
    let put =
        |n| Record::Archive(ArchiveChange::Put(Archived::Command(id(n), command.clone()), None));
    let recent = RecentCommands::default();
    recent.add_from(&[1, 2, 3, 4, 5].map(put));
    let found = [1, 2, 3, 4, 5, 5].map(|n| recent.take(id(n)).is_some());
    assert_eq!(found, [false, false, true, true, true, false]);
    assert_eq!(recent.kept().bytes, 0);
}
