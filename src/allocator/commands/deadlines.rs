//! What the passing of time brings about: offers expire, leases lapse, lost tasks are forgotten.

use super::DEFAULT_REFUSAL;
use crate::allocator::{Allocator, Outcome, Time, Timer};

impl Allocator {
    /// When [`Self::advance`] next has something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        let expiry = self.offers.first().and_then(|oldest| self.expiry_of(oldest));
        self.timers.get_min().map(|(due, _)| *due).into_iter().chain(expiry).min()
    }

    pub fn advance(&mut self, now: Time) {
        let is_due = |due: Time| due <= now;
        let expired =
            self.offers(None).take_while(|offer| self.expiry_of(offer).is_some_and(is_due));
        let expired: Vec<_> = expired.cloned().collect();
        self.turn_down(&expired, Outcome::Expired, DEFAULT_REFUSAL, now);

        while let Some(entry) = self.timers.get_min().filter(|(due, _)| is_due(*due)).cloned() {
            self.timers.remove(&entry);
            match entry.1 {
                Timer::Agent(key) => {
                    self.reshape_agent(key, |agent| agent.reachable = false);
                    self.arm_agent(key);
                }
                Timer::Framework(key) => {
                    let framework = &self.frameworks[key];
                    match framework
                        .spec
                        .release_after
                        .is_some_and(|silence| is_due(framework.last_seen + silence))
                    {
                        true => self.remove_framework(key),
                        false => self.disconnect_framework(key),
                    }
                }
                Timer::Lost(framework, id) => {
                    let held = self.frameworks[framework].tasks.get(&id).cloned();
                    held.iter().for_each(|held| self.end_task(framework, held));
                }
            }
        }
    }

    /// Starts every lease afresh, so that time spent loading or cut off is not taken for silence.
    pub fn restart_leases(&mut self, now: Time) {
        for (_, timer) in self.timers.clone() {
            match timer {
                Timer::Agent(key) => {
                    self.agents[key].last_seen = now;
                    self.arm_agent(key);
                }
                Timer::Framework(key) => self.renew_framework(key, now),
                Timer::Lost(..) => {}
            }
        }
    }

    /// Takes every open offer back without a filter, as a preview does on its fork.
    pub fn rescind_all_offers(&mut self) {
        if !self.offers.is_empty() {
            self.agenda.add_everything();
        }
        self.offers
            .clone()
            .serials()
            .for_each(|serial| self.close_offer(serial, Outcome::Rescinded));
    }
}
