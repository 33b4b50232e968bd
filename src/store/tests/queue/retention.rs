//! Forgetting ended jobs.

use super::*;
use crate::limits;

impl Queue {
    fn forget(&mut self) {
        while has_jobs_to_forget(&self.state, self.now) {
            self.give(ForgetJobs);
        }
    }

    fn edit_ledger(&mut self, edit: impl FnOnce(&mut JobLedger)) {
        let mut ledger = self.state.jobs().ledger;
        edit(&mut ledger);
        self.state.restore(Record::JobLedger(ledger), self.now).unwrap();
    }

    fn run(&mut self, id: &str, code: i32) {
        self.submit(id, new_job());
        self.cycle();
        self.exit(&format!("{id}:0:1"), code);
    }
}

#[test]
fn a_job_goes_with_all_that_it_has_a_week_after_its_last_end() {
    let mut queue = Queue::with_cpus(1);
    let week = Period::seconds(limits::ENDED_JOB_RETENTION.as_secs());
    queue.run("retried", 1);
    (0..250).for_each(|number| queue.run(&format!("old{number}"), 0));
    queue.now = queue.now + Period::seconds(60);
    queue.give(RetryMembers(parse("retried")));
    queue.cycle();
    queue.exit("retried:0:2", 0);

    queue.now = Time(1) + week;
    queue.forget();
    assert_eq!((queue.job("old249"), queue.state_of("retried")), (None, JobState::Succeeded));
    queue.now = queue.now + Period::seconds(60);
    queue.forget();
    assert_eq!(queue.store.archive().records(None, queue.now).count(), 0);
    assert_eq!(queue.state.jobs().ledger, JobLedger { next_serial: 1251, ..JobLedger::default() });
}

#[test]
fn the_oldest_go_sooner_when_there_are_too_many_or_they_have_too_many_attempts() {
    let mut queue = Queue::with_cpus(1);
    for number in 0..200 {
        queue.now = queue.now + Period::millis(1);
        queue.run(&format!("j{number}"), 0);
    }
    queue.edit_ledger(|ledger| ledger.ended = limits::ENDED_JOBS + 150);
    queue.forget();
    assert_eq!(["j99", "j100"].map(|id| queue.job(id).is_some()), [false, true]);
    queue.edit_ledger(|ledger| (ledger.ended, ledger.attempts) = (100, limits::ENDED_ATTEMPTS + 3));
    queue.forget();
    assert_eq!(["j102", "j103"].map(|id| queue.job(id).is_some()), [false, true]);
}

#[test]
fn a_backup_can_tell_what_came_after_its_snapshot() {
    let mut queue = Queue::with_cpus(2);
    queue.run("before", 0);
    queue.submit("during", new_job());
    queue.cycle();
    let (snapshot, archive) = (queue.state.clone(), queue.store.archive());
    let kept = || -> Vec<_> {
        let is_later = |record: &Record| matches!(record, Record::Archive(ArchiveChange::Put(entry, _)) if snapshot.precedes(entry));
        archive
            .records(None, Time(0))
            .map(Result::unwrap)
            .filter(|record| !is_later(record))
            .collect()
    };
    let at_snapshot = kept();
    assert_eq!(at_snapshot.len(), 5);
    queue.exit("during:0:1", 0);
    queue.run("after", 0);
    assert_eq!(kept(), at_snapshot);
}
