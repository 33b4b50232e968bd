//! Tests of the pure allocator. Rules that a client can see are tested over HTTP, in `tests/`.

pub mod cluster;
mod custom_names;
mod fairness;
mod guarantees;
mod half_life;
mod mesos;
mod mesos_model;
mod new_takers;
mod placement;
mod random_trees;
mod reclaim;
mod simulation;
mod structures;
mod values;

/// How much work a seeded test does: `brief`, unless the environment variable says otherwise.
pub fn effort(variable: &str, brief: u64) -> u64 {
    std::env::var(variable).map_or(brief, |text| text.parse().expect("a whole number"))
}
