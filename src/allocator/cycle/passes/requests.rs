//! Serving requests: each in its leaf's turn, on the agent that placement finds for it.

use super::{Passes, retry_after};
use crate::allocator::cycle::CandidateOffer;
use crate::allocator::cycle::cache::{Among, Cache};
use crate::allocator::cycle::demand::{Retry, Status, WantId};
use crate::allocator::cycle::placement::{Field, Query, TooCostly};
use crate::allocator::{AgentKey, FrameworkKey, Request, Stage};
use crate::limits;
use crate::resources::Minimum;

type Found = Result<Option<(AgentKey, CandidateOffer)>, TooCostly>;

impl Passes<'_> {
    /// Goes on until no request in the order could fit anywhere. Without a stage, it is the third pass.
    pub(super) fn place_requests(&mut self, among: Among, stage: Option<Stage>) {
        if !self.cache.demand.might_place_a_request(self.state, &self.agents) {
            return;
        }
        self.use_order(among);
        self.look_at_names();
        let (mut without_requests, mut failures, mut next_check) = (Vec::new(), 0, 1);
        while let Some(leaf) = self.pick_one_behind().or_else(|| self.order().pick()) {
            self.prefetch_next_in_turn();
            let Some(request) = self.cache.demand.request_in_turn_of(leaf) else {
                self.take_out(leaf, &mut without_requests);
                continue;
            };
            let shapes = self.cache.demand.shapes_of(request).clone();
            if self.serve_request(request, stage) {
                continue;
            }
            failures += 1;
            // On a full cluster, thousands may have been woken for room that the first has taken.
            if failures == next_check {
                next_check *= 4;
                if !self.cache.demand.might_place_a_request(self.state, &self.agents) {
                    break;
                }
            }
            self.look_past(&shapes);
        }
        without_requests.into_iter().for_each(|leaf| self.refresh(leaf));
    }

    /// Makes one offer and returns true, or leaves the request no longer awake.
    pub(super) fn serve_request(&mut self, id: WantId, stage: Option<Stage>) -> bool {
        let leaf = self.cache.demand.want(id).leaf;
        let Some(name) = self.cache.demand.want(id).request.as_ref().map(|it| it.name.clone())
        else {
            return false;
        };
        let Some(Request { spec, .. }) = self.state.unmet_request(leaf, &name) else {
            // Its framework has as many open offers as it may.
            self.cache.demand.read_request(self.state, leaf, &name);
            self.refresh_changed_leaves();
            return false;
        };
        if spec.terms.gang {
            let is_served = self.serve_gang((id, &name), &spec.clone(), stage);
            self.refresh_changed_leaves();
            return is_served;
        }
        let (role, framework) = (self.state.leaf_at(leaf).role, self.state.leaf_at(leaf).framework);
        let is_owed = stage.is_none() && self.state.quotas().has_shortfall(role);
        let has_room = self.has_room_for_an_offer_to(framework);
        let found = match (is_owed && has_room).then(|| self.find(id, Stage::Guarantee)) {
            _ if !has_room => Err(TooCostly),
            None | Some(Ok(None)) => self.find(id, stage.unwrap_or(Stage::Surplus)),
            Some(found) => found,
        };
        match found {
            Ok(Some((agent, _)))
                if stage.is_some() && self.state.agent_at(agent).was_declined_by(framework) =>
            {
                self.cache.demand.set_status(id, Status::SetAside);
                self.for_third_pass.push(id);
            }
            Ok(Some((agent, possible))) => {
                if stage.is_some() || !self.serve_earlier_decliners(agent, framework) {
                    self.offer_in_turn(leaf, agent, possible);
                    self.charge(leaf);
                }
                self.refresh_changed_leaves();
                return true;
            }
            Ok(None) if stage == Some(Stage::Guarantee) => {
                self.cache.demand.set_status(id, Status::SetAside);
                self.for_second_pass.push(id);
            }
            Ok(None) => self.put_to_sleep(id),
            Err(TooCostly) => {
                self.cache.demand.set_status(id, Status::SetAside);
                self.cache.postponed.push_back((leaf, name));
            }
        }
        self.refresh_changed_leaves();
        false
    }

    /// After a request has failed: a name that nobody can have any more counts against no role.
    pub(super) fn look_past(&mut self, failed: &Minimum) {
        let (wanted, free) = (&self.cache.demand.requested_names, &self.state.totals().available());
        if failed.names().any(|name| !wanted.has(name) || !free.has(name)) {
            self.look_at_names();
        }
    }

    /// Tiny shapes with vast counts would otherwise make a cycle as long, and the state as large, as
    /// anyone liked. A framework with few offers is never held up by those with many.
    pub(super) fn has_room_for_an_offer_to(&self, framework: FrameworkKey) -> bool {
        let made = self.state.next_offer_id().serial - self.first_serial;
        self.state.framework_at(framework).requested_offers < limits::FEW_REQUESTED_OFFERS
            || made < limits::OPEN_REQUESTED_OFFERS.into()
                && self.state.offer_count() < limits::OPEN_OFFERS
    }

    /// For a request that fits nowhere, until there is room or quota allows it more.
    fn put_to_sleep(&mut self, id: WantId) {
        let (demand, mut status) = (&mut self.cache.demand, Status::Asleep);
        if !self.state.config().quotas.is_empty() {
            let (allowed, shapes) =
                (demand.most_allowed(self.state, id, &self.cache.largest), demand.shapes_of(id));
            if !shapes.is_met_by(&allowed) {
                status = Status::SetAside;
            }
            if !shapes.alternatives().iter().all(|shape| shape.is_met_by(&allowed)) {
                demand.wait_for_quota(id, allowed, Retry::IfAllowedMore);
            }
        }
        demand.settle(id, status);
    }

    /// The best agent for the first of the request's alternatives that fits anywhere.
    fn find(&mut self, id: WantId, stage: Stage) -> Found {
        let (state, Cache { demand, free, attributes, .. }) = (&*self.state, &mut *self.cache);
        let want = demand.want(id);
        let asked = want
            .request
            .as_ref()
            .and_then(|it| Some((&it.name, state.unmet_request(want.leaf, &it.name)?)));
        let Some((wants, asked)) = demand.of_leaf(want.leaf).zip(asked) else { return Ok(None) };
        let (candidate, spec) = (&wants.candidate, &asked.1.spec);
        free.catch_up(state);
        let reserved = free.reserved_pools(state, candidate.role);
        let mut field =
            Field { state, scopes: &demand.scopes, free, attributes, changed: &self.agents };

        let mut retry = None;
        let mut try_agent = |agent: AgentKey| {
            match candidate.requested_offer(state, state.agent_at(agent), asked, stage) {
                Ok(possible) => return Some((agent, possible)),
                Err(miss) if miss.chopped.is_some() => {
                    retry = retry.max(Some(retry_after(state, want.leaf, agent, Some(&miss))));
                }
                Err(_) => {}
            }
            None
        };
        let mut found = Ok(None);
        for shape in spec.alternatives.alternatives() {
            let need = shape.quantities().clone();
            let allowance =
                candidate.quotas_for(state, spec).allowance(candidate.role, &need, stage);
            if stage == Stage::Guarantee && allowance.guaranteed.is_empty() {
                continue;
            }
            let mut pools = reserved.clone();
            pools.extend(allowance.by_limits_and_headroom.covers(&need).then_some(None));
            let placement = spec.placement.unwrap_or(self.policy.placement);
            let query =
                Query { need, placement, scope: want.scope, pools, is_among_changed: !want.is_new };
            found = self.searches.find(&mut field, query, &mut try_agent);
            if !matches!(found, Ok(None)) {
                break;
            }
        }
        if let Some(retry) = retry {
            self.note_cut(id, retry);
        }
        found
    }
}
