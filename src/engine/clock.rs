//! The time that the allocator is given.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::allocator::Time;

/// The wall clock as it was at the start, plus a monotonic clock since. Setting the machine's
/// time cannot expire a lease.
#[derive(Clone, Copy)]
pub struct Clock {
    started_at: Time,
    started: Instant,
}

impl Clock {
    pub fn start() -> Self {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { started_at: Time(since_epoch.as_millis() as u64), started: Instant::now() }
    }

    pub fn now(&self) -> Time {
        Time(self.started_at.0 + self.started.elapsed().as_millis() as u64)
    }
}
