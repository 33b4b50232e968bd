//! Setting and removing requests.

use std::sync::Arc;

use super::accounts::Sign;
use crate::allocator::{
    Answered, ClusterState, FrameworkKey, LeafKey, Offer, OfferOutcome, Period, Record, Request,
    RequestName, RequestSpec, TaskTerms, Turns, Waits,
};
use crate::limits;

impl ClusterState {
    pub fn waits(&self) -> &Waits {
        &self.waits
    }

    pub(in crate::allocator) fn note_wait(&mut self, wait: Period) {
        self.waits.observe(wait);
    }

    /// What the offer was made for, unless that has been withdrawn or replaced.
    pub fn request_of(&self, offer: &Offer) -> Option<&RequestSpec> {
        let Answered { name, generation } = offer.request.as_deref()?;
        let request = self.frameworks[self.leaves[offer.leaf].framework].requests.get(name)?;
        (request.generation == *generation).then_some(&request.spec)
    }

    /// For a request that is younger than all the others.
    pub(in crate::allocator) fn next_request_sequence(&self) -> u64 {
        self.last_sequence.saturating_add(1)
    }

    pub(in crate::allocator) fn set_request(
        &mut self,
        key: FrameworkKey,
        name: &RequestName,
        spec: RequestSpec,
    ) {
        let leaf = self.ensure_leaf(key, &spec.role);
        self.last_sequence = self.last_sequence.max(spec.sequence);
        let same_shape = |earlier: &&Arc<Request>| earlier.spec.has_shape_of(&spec);
        let earlier = self.frameworks[key].requests.get(name).filter(same_shape);
        let still_wanted = earlier.map_or(0, |earlier| spec.count.saturating_sub(earlier.offered));
        let earlier = earlier.map(|earlier| (earlier.generation, earlier.offered));
        self.trim_claims((key, name), still_wanted);
        let (generation, offered) = match earlier {
            Some((generation, offered)) if offered > spec.count => {
                let is_for_it = |offer: &&Offer| {
                    offer.request.as_ref().is_some_and(|it| it.generation == generation)
                };
                let open = self.offers_to(&self.frameworks[key], None).filter(is_for_it);
                let excess: Vec<_> =
                    open.skip(spec.count as usize).map(|offer| offer.id.serial).collect();
                excess
                    .into_iter()
                    .for_each(|serial| self.close_offer(serial, OfferOutcome::Rescinded));
                (generation, spec.count)
            }
            Some(unchanged) => unchanged,
            None => (self.new_generation(), 0),
        };
        self.note_waiting(&spec);
        let framework = &mut self.frameworks[key];
        let terms = TaskTerms {
            preemptible: spec.terms.preemptible,
            priority: spec.terms.priority,
            time_limit: spec.time_limit,
            ..TaskTerms::default()
        };
        let request = Request {
            spec: spec.clone(),
            leaf,
            generation,
            offered,
            claimed: framework.requests.get(name).map_or(0, |earlier| earlier.claimed),
            terms: terms.into(),
            turns: Turns::new(),
        };
        let replaced = framework.requests.insert(name.clone(), Arc::new(request));
        let id = framework.id().clone();
        self.journal.records.push(Record::Request(id, name.clone(), Some(spec)));
        self.count_request(Sign::Plus, leaf, name);
        if let Some(replaced) = replaced {
            self.count_request(Sign::Minus, replaced.leaf, name);
        }
        self.clear_filters_of(leaf);
    }

    /// The first of `turns` must be the request's `sequence`.
    pub(in crate::allocator) fn set_turns(
        &mut self,
        key: FrameworkKey,
        name: &RequestName,
        turns: Turns,
    ) {
        if let Some(request) = self.frameworks[key].request_mut(name) {
            request.turns = turns;
        }
    }

    pub(in crate::allocator) fn remove_request(&mut self, key: FrameworkKey, name: &RequestName) {
        self.trim_claims((key, name), 0);
        self.remove_request_but_not_its_claims(key, name);
    }

    pub(super) fn remove_request_but_not_its_claims(
        &mut self,
        key: FrameworkKey,
        name: &RequestName,
    ) {
        let framework = &mut self.frameworks[key];
        let Some(removed) = framework.requests.remove(name) else { return };
        self.journal.records.push(Record::Request(framework.id().clone(), name.clone(), None));
        self.count_request(Sign::Minus, removed.leaf, name);
    }

    /// Counts an offer that has been opened for a request.
    pub(super) fn note_requested_offer(&mut self, key: FrameworkKey, name: &RequestName) {
        let framework = &mut self.frameworks[key];
        framework.requested_offers += 1;
        if let Some(request) = framework.request_mut(name) {
            request.note_offer();
        }
        if framework.requested_offers == limits::OPEN_REQUESTED_OFFERS {
            self.mark_requests_of(key);
        }
    }

    /// An accepted offer uses up one count of its request. Any other end gives the count back, and
    /// if that is its framework's doing, restarts its wait.
    pub(super) fn settle_request(
        &mut self,
        key: FrameworkKey,
        offer: &Offer,
        outcome: OfferOutcome,
    ) {
        let Some(Answered { name, generation }) = offer.request.as_deref() else { return };
        let (now, timeout) = (self.command_time, self.config.policy.reclaim.claim_timeout);
        if self.frameworks[key].requested_offers == limits::OPEN_REQUESTED_OFFERS {
            self.mark_requests_of(key);
        }
        let framework = &mut self.frameworks[key];
        framework.requested_offers -= 1;
        let id = framework.id().clone();
        let request = framework.request_mut(name);
        let Some(request) = request.filter(|it| it.generation == *generation) else { return };
        request.offered -= 1;
        if outcome != OfferOutcome::Accepted {
            if outcome != OfferOutcome::Rescinded {
                let bar = offer.terms.protection.is_some().then_some(now + timeout);
                request.spec.waiting_since = now;
                request.spec.barred_until = bar.or(request.spec.barred_until);
                let restarted = Some(request.spec.clone());
                self.journal.records.push(Record::Request(id, name.clone(), restarted));
            }
            let (leaf, spec) = (request.leaf, request.spec.clone());
            self.note_waiting(&spec);
            return self.mark_request(leaf, name);
        }
        request.spec.count -= 1;
        match request.spec.count {
            0 => self.remove_request(key, name),
            _ => {
                let left = Some(request.spec.clone());
                self.journal.records.push(Record::Request(id, name.clone(), left));
            }
        }
    }

    /// For a change in whether the framework may have offers at all.
    pub(super) fn mark_requests_of(&mut self, key: FrameworkKey) {
        for (name, request) in &self.frameworks[key].requests.clone() {
            self.mark_request(request.leaf, name);
        }
    }

    fn count_request(&mut self, sign: Sign, leaf: LeafKey, name: &RequestName) {
        self.mark_request(leaf, name);
        let requests = &mut self.leaves[leaf].requests;
        *requests = if sign == Sign::Plus { *requests + 1 } else { *requests - 1 };
        match (sign, *requests) {
            (Sign::Plus, 1) => self.forget_responses(leaf),
            (Sign::Minus, 0) => {}
            _ => return,
        }
        self.mark_leaf(leaf);
    }
}
