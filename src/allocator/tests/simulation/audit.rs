//! A recount from scratch, to which every cached figure must be equal.

use std::collections::{BTreeMap, BTreeSet};

use crate::allocator::*;
use crate::resources::{
    Amount, Entry, Name, Quantities, ReservationKind, Resources, RoleName, Terms, Value,
};

/// One entry of one task or offer.
struct Holding<'a> {
    agent: &'a AgentId,
    framework: &'a FrameworkId,
    role: &'a RoleName,
    entry: &'a Entry,
    is_task: bool,
}

/// Amounts by name, terms and member: a port, a set's item, or the size of a whole-only disk. This
/// arithmetic owes nothing to that of `Resources`.
type Atoms = BTreeMap<(Name, Terms, String), Amount>;

fn atoms<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Atoms {
    let mut atoms = Atoms::new();
    for entry in entries {
        let one = |member: String| (member, Amount::whole(1));
        let parts: Vec<_> = match &entry.value {
            Value::Scalar(size) if entry.is_whole_only() => vec![(size.to_string(), *size)],
            Value::Scalar(amount) => vec![(String::new(), *amount)],
            Value::Ranges(ranges) => {
                let ports = ranges.spans().iter().flat_map(|&(first, last)| first..=last);
                ports.map(|port| one(port.to_string())).collect()
            }
            Value::Set(items) => items.iter().cloned().map(one).collect(),
        };
        for (member, amount) in parts {
            let sum = atoms.entry((entry.name.clone(), entry.terms().clone(), member)).or_default();
            *sum = if entry.is_shared() { amount } else { *sum + amount };
        }
    }
    atoms
}

fn less(whole: &Atoms, part: &Atoms) -> Atoms {
    let rest = whole.iter().map(|(atom, amount)| {
        (atom.clone(), amount.less(part.get(atom).copied().unwrap_or_default()))
    });
    rest.filter(|(_, amount)| !amount.is_zero()).collect()
}

/// A shared volume counts once, and as allocated if any task holds it.
fn usage(holdings: &[Holding], belongs: impl Fn(&Holding) -> bool) -> Usage {
    let (mut usage, mut volumes) = (Usage::default(), Vec::new());
    for held in holdings.iter().filter(|held| belongs(held)) {
        if held.entry.is_shared() {
            if volumes.contains(&(held.agent, held.entry)) {
                continue;
            }
            volumes.push((held.agent, held.entry));
        }
        usage.held.add_amount(&held.entry.name, held.entry.amount());
        if held.is_task {
            usage.allocated.add_amount(&held.entry.name, held.entry.amount());
        }
    }
    usage
}

fn with_claims(
    state: &ClusterState,
    mut usage: Usage,
    belongs: impl Fn(&PlacedClaim) -> bool,
) -> Usage {
    for placed in state.claims().filter(|it| belongs(it)) {
        usage.held += &placed.claim.quantities();
        *usage.claimed += &placed.claim.quantities();
    }
    usage
}

/// Tasks first.
fn holdings(state: &ClusterState) -> Vec<Holding<'_>> {
    let mut holdings = Vec::new();
    for TrackedTask { task, .. } in
        state.tasks(None, None, |_| true).filter(|held| held.task.lost_at.is_none())
    {
        let Task { agent, framework, role, .. } = &**task;
        let held = |entry| Holding { agent, framework, role, entry, is_task: true };
        holdings.extend(task.resources.iter().map(held));
    }
    for offer in state.offers(None) {
        let (leaf, agent) = (state.leaf_at(offer.leaf), state.agent_at(offer.agent).id());
        let (framework, role) = (state.framework_at(leaf.framework).id(), state.role_at(leaf.role));
        let held = |entry| Holding { agent, framework, role: &role.name, entry, is_task: false };
        holdings.extend(offer.resources.iter().map(held));
    }
    holdings
}

fn sum_over_agents(state: &ClusterState, part: impl Fn(&Agent) -> Quantities) -> Quantities {
    state.agents(None).fold(Quantities::NONE, |sum, agent| sum.plus(&part(agent)))
}

pub fn check(state: &ClusterState) {
    let holdings = &holdings(state);
    assert!(holdings.iter().all(|held| held.entry.is_usable_by(held.role)));
    state.agents(None).for_each(|agent| check_agent(state, agent, holdings));
    state.owners().for_each(|framework| check_framework(state, framework, holdings));
    check_roles(state, holdings);
    super::claims::audit(state);
    state.agents(None).for_each(|agent| super::machines::check_orders(state, agent));
    assert_eq!(state.framework_count(), state.frameworks(None).count());
    assert!(state.owners().all(|owner| !(owner.spec.is_deleted && owner.tasks.is_empty())));
    assert_eq!(state.task_count(), state.tasks(None, None, |_| true).count());

    let of_totals = |keep: &dyn Fn(&Agent, &Entry) -> bool| {
        sum_over_agents(state, |agent| agent.total.quantities_where(|entry| keep(agent, entry)))
    };
    let recount = Totals {
        total: of_totals(&|_, _| true),
        scalars: of_totals(&|_, entry| entry.is_scalar()),
        reserved: of_totals(&|_, entry| entry.reserved_to().is_some()),
        capacity: of_totals(&|agent, entry| agent.is_open && !entry.is_revocable()),
        usage: usage(holdings, |_| true),
        kept: sum_over_agents(state, |agent| agent.kept().sum().clone()),
        on_closed_agents: sum_over_agents(state, |agent| {
            agent.free.quantities_where(|_| !agent.is_open)
        }),
        not_plain: sum_over_agents(state, |agent| {
            agent.free.quantities_where(|entry| agent.is_open && !entry.is_plain())
        }),
        headroom: sum_over_agents(state, |agent| {
            agent.free.quantities_where(|entry| agent.is_open && entry.is_plain())
        }),
        headroom_with_gpus: sum_over_agents(state, |agent| {
            let plain = agent.free.quantities_where(|entry| agent.is_open && entry.is_plain());
            plain.only(|_| plain.has(&Name::GPUS))
        }),
    };
    assert_eq!(*state.totals(), recount);
    assert_eq!(recount.available(), sum_over_agents(state, |agent| agent.unheld().sum().clone()));
}

fn check_agent(state: &ClusterState, agent: &Agent, holdings: &[Holding]) {
    let id = agent.id();
    let here = || holdings.iter().filter(|held| held.agent == id);
    let total = atoms(agent.total.iter());
    let in_tasks = atoms(here().filter(|held| held.is_task).map(|held| held.entry));
    let held = atoms(here().map(|held| held.entry));

    let missing = less(&in_tasks, &total);
    assert_eq!(less(&held, &total), missing, "{id} has offered something twice");
    assert_eq!(agent.overcommitted, !missing.is_empty(), "{id}");
    let is_short = |name: &Name| missing.keys().any(|atom| atom.0 == *name);
    let mut free = less(&total, &held);
    free.retain(|atom, _| !is_short(&atom.0));
    assert_eq!(atoms(agent.free.iter().chain(agent.kept().iter())), free, "{id}");
    let declines = agent.declines.as_deref().map(Declines::summary);
    assert_eq!(agent.decline_summary, declines.unwrap_or_default(), "{id}");
    assert_eq!(agent.left_by_claims(&agent.unheld()), agent.free, "{id}");
    assert!(here().all(|held| held.is_task || !is_short(&held.entry.name)), "{id} is short");
    let mut members = BTreeSet::new();
    for ((name, _, member), amount) in held.iter().filter(|(atom, _)| atom.0 != Name::DISK) {
        let is_once = *amount == Amount::whole(1) && members.insert((name, member));
        assert!(member.is_empty() || is_once, "{name} {member} of {id} is held twice");
    }

    let undone = agent.total.iter().map(|entry| {
        entry.with_terms(|terms| {
            terms.volume = None;
            terms.reservations.retain(|made| made.kind == ReservationKind::Static);
        })
    });
    assert_eq!(undone.collect::<Resources>(), agent.spec.declared, "operations changed {id}");
    assert_eq!(state.usage_of(agent), usage(holdings, |held| held.agent == id), "{id}");
    assert_eq!(agent.is_open, agent.reachable && agent.spec.mode == Mode::Active);
    let tasks = state
        .tasks(None, None, |_| true)
        .filter(|held| held.place.is_some() && held.task.agent == *id);
    assert!(agent.tasks.iter().eq(tasks), "{id}");
    let offers = state.offers(None).filter(|offer| state.agent_at(offer.agent).id() == id);
    assert!(offers.map(|offer| &offer.id.serial).eq(&agent.offers), "{id}");
}

fn check_framework(state: &ClusterState, framework: &Framework, holdings: &[Holding]) {
    let id = framework.id();
    assert_eq!(framework.usage, usage(holdings, |held| held.framework == id), "{id}");
    let held_under = holdings.iter().filter(|held| held.framework == id).map(|held| held.role);
    let roles: BTreeSet<_> = framework.spec.roles.iter().chain(held_under).collect();
    assert!(framework.leaves.keys().eq(roles), "{id}");
    for (role, key) in framework.leaves.iter() {
        let leaf = state.leaf_at(*key);
        let own = usage(holdings, |held| (held.framework, held.role) == (id, role));
        assert_eq!(leaf.usage, with_claims(state, own, |placed| placed.leaf == *key));
        let is_active = framework.reachable && !framework.spec.suppressed.contains(role);
        assert_eq!(leaf.takes_unrequested, framework.spec.roles.contains(role) && is_active);
        let requests = framework.requests.values().filter(|request| request.leaf == *key);
        assert_eq!(leaf.requests as usize, requests.count(), "{id} as {role}");
        let offers = state.offers_to(framework, None).filter(|offer| offer.leaf == *key);
        let unusable = offers.filter_map(|offer| offer.unusable.as_deref());
        assert_eq!(*leaf.unusable, unusable.fold(Quantities::NONE, |sum, part| sum.plus(part)));
    }

    let is_own =
        |offer: &&Offer| state.framework_at(state.leaf_at(offer.leaf).framework).id() == id;
    let offers = || state.offers(None).filter(is_own);
    assert!(offers().map(|offer| offer.id.serial).eq(framework.offers.serials()), "{id}");
    let requested = || offers().filter_map(|offer| offer.request.as_ref());
    assert_eq!(framework.requested_offers as usize, requested().count(), "{id}");
    for request in framework.requests.values() {
        let open = requested().filter(|it| it.generation == request.generation).count();
        assert_eq!(request.offered as usize, open, "{id}");
        assert!(request.offered <= request.spec.count && request.spec.count > 0, "{id}");
    }
}

fn check_roles(state: &ClusterState, holdings: &[Holding]) {
    let entries = || state.agents(None).flat_map(|agent| agent.total.iter());
    let used = (state.config().roles.keys().chain(state.config().quotas.keys()))
        .chain(state.owners().flat_map(|framework| framework.leaves.keys()))
        .chain(entries().filter_map(Entry::reserved_to));
    let with_ancestors =
        |role: &RoleName| std::iter::successors(Some(role.clone()), RoleName::parent);
    let used: BTreeSet<_> = used.flat_map(with_ancestors).collect();
    assert!(state.roles(None).map(|role| &role.name).eq(&used), "the roles in use are {used:?}");

    for role in state.roles(None) {
        let name = &role.name;
        let is_ours = |entry: &Entry| entry.reserved_to().is_some_and(|to| to.is_within(name));
        let reserved = |keep: &dyn Fn(&Entry) -> bool| {
            sum_over_agents(state, |agent| agent.total.quantities_where(|e| is_ours(e) && keep(e)))
        };
        let charged = usage(holdings, |held| {
            held.role.is_within(name) && !is_ours(held.entry) && !held.entry.is_revocable()
        });
        let own = usage(holdings, |held| held.role == name);
        assert_eq!(role.own().usage, with_claims(state, own, |it| it.role == *name), "{name}");
        let subtree = usage(holdings, |held| held.role.is_within(name));
        let subtree = with_claims(state, subtree, |placed| placed.role.is_within(name));
        assert_eq!(role.subtree.usage, subtree, "{name}");
        assert_eq!(*role.reserved, reserved(&|_| true), "{name}");
        let vanished = sum_over_agents(state, |agent| {
            let counts = |entry: &&Entry| is_ours(entry) && !entry.is_revocable();
            let here = holdings.iter().filter(|held| held.agent == agent.id());
            let held = atoms(here.map(|held| held.entry).filter(counts));
            let mut sum = Quantities::NONE;
            let missing = less(&held, &atoms(agent.total.iter()));
            missing.iter().for_each(|((name, ..), amount)| sum.add_amount(name, *amount));
            sum
        });
        let consumed = reserved(&|e| !e.is_revocable()).plus(&charged.held).plus(&vanished);
        assert_eq!(*role.consumed(), consumed.plus(&subtree.claimed), "{name}");
        let below = state.leaf_table().iter().map(|(_, leaf)| leaf);
        let below = below.filter(|leaf| state.role_at(leaf.role).name.is_within(name));
        let unusable = below.fold(Quantities::NONE, |sum, leaf| sum.plus(&leaf.unusable));
        assert_eq!(*role.subtree.unusable, unusable, "{name}");
        let sums = role.guarantee_sums.as_deref().cloned().unwrap_or_default();
        assert_eq!(sums, recounted_sums(state, Some(role)), "{name}");
    }
    assert_eq!(state.role_tree().guarantee_sums.owed_below, recounted_sums(state, None).owed_below);
    assert_eq!(
        state.role_tree().guarantee_sums.promised_below,
        recounted_sums(state, None).promised_below
    );
}

fn recounted_sums(state: &ClusterState, role: Option<&Role>) -> GuaranteeSums {
    let mut sums = GuaranteeSums::default();
    for child in role.map_or(&state.role_tree().top, |role| &role.children).iter() {
        let below = recounted_sums(state, Some(state.role_at(*child)));
        *sums.promised_below += &below.promised;
        *sums.owed_below += &below.owed;
        *sums.lent_below += &below.lent;
        *sums.lendable_below += &below.lendable;
    }
    if let Some(role) = role {
        let quota = state.config().quotas.get(&role.name).cloned().unwrap_or_default();
        let guarantee = quota.guarantees.quantities();
        sums.promised = guarantee.greater(&sums.promised_below);
        sums.owed = guarantee.less(role.consumed()).greater(&sums.owed_below);
        let own = sums.owed.less(&sums.owed_below);
        let promised = sums.promised.less(&sums.promised_below);
        *sums.lendable = promised.only(|_| quota.lend).plus(&sums.lendable_below);
        *sums.lent = own.only(|_| quota.lend).plus(&sums.lent_below);
        *sums.owed_with_gpus = own.only(|_| own.has(&Name::GPUS) && !quota.lend);
    }
    sums
}
