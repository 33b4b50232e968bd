//! A busy cluster over loopback HTTP: a long queue, readers that stall, and a lost task.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::busy::{AGENT, AGENTS_IN_A_RACK, fragmented, own_size};
use super::figures::{Figure, memory_of, percentile, timed};
use super::server::{Server, scratch_folder};
use super::workloads::Variation;
use crate::client::{Client, Route};

const REQUESTS_TIMED: usize = 1000;
const STALLED_READERS: usize = 100;
const SMALL_TASKS_ON_AN_AGENT: usize = 9;

pub fn measure(variation: Variation) -> anyhow::Result<Vec<Figure>> {
    let folder = scratch_folder()?;
    let server = Server::start(folder.path(), None)?;
    let (client, agents) = (&server.client, variation.scaled(50_000));
    eprintln!("busy: {agents} agents, and {} requests that fit nowhere", agents / 5);
    fill(client, agents)?;

    let (mut offers, mut heartbeats) =
        beside_heartbeats(client, || requests_to_offers(client, variation.scaled(REQUESTS_TIMED)))?;
    let mut figures = vec![
        Figure::new("request until offer, p99", percentile(&mut offers, 0.99), "ms"),
        Figure::new("a heartbeat meanwhile, p99", percentile(&mut heartbeats, 0.99), "ms"),
    ];

    eprintln!("busy: {STALLED_READERS} readers that stall");
    let memory = |measure: &str| {
        memory_of(server.process.id(), "VmRSS").map(|size| Figure::new(measure, size, "MiB"))
    };
    let pause = Duration::from_secs(5).mul_f64(variation.size.min(1.0));
    figures.extend(memory("memory before stalled readers"));
    let (readers, mut heartbeats) = beside_heartbeats(client, || stall_readers(client, pause))?;
    figures.extend(memory("memory with stalled readers"));
    figures.push(Figure::new(
        "a heartbeat meanwhile, slowest",
        percentile(&mut heartbeats, 1.0),
        "ms",
    ));
    drop(readers);
    sleep(3 * pause);
    figures.extend(memory("memory after they have gone"));

    eprintln!("busy: one lost task among {}", agents * (1 + SMALL_TASKS_ON_AN_AGENT));
    let mut lists = lists_beside_a_lost_task(client, agents)?;
    figures.push(Figure::new(
        "an agent's tasks, with one lost, median",
        percentile(&mut lists, 0.5),
        "ms",
    ));
    Ok(figures)
}

fn change(client: &Client, document: Value) -> anyhow::Result<()> {
    Ok(client.post::<IgnoredAny>("/v1/changes", &document).map(drop)?)
}

fn framework(id: impl std::fmt::Display) -> Route {
    Route::new("/v1/frameworks").segment(id)
}

fn fill(client: &Client, agents: usize) -> anyhow::Result<()> {
    let agent = |n| {
        let rack = format!("r{}", n / AGENTS_IN_A_RACK);
        (format!("agent{n}"), json!({"resources": AGENT, "attributes": {"rack": rack}}))
    };
    let suppressed = |n| {
        let roles = [format!("role{}", n % (agents / 10))];
        (format!("framework{n}"), json!({"roles": roles, "suppressed_roles": roles}))
    };
    let task = |n| {
        let owner = format!("framework{}", n % (agents / 10));
        json!({"id": format!("large{n}"), "framework": owner, "agent": format!("agent{n}"), "resources": fragmented(n)})
    };
    change(
        client,
        json!({
            "agents": (0..agents).map(agent).collect::<Map<_, _>>(),
            "frameworks": (0..agents / 5).map(suppressed).collect::<Map<_, _>>(),
            "tasks": (0..agents).map(task).collect::<Vec<_>>(),
        }),
    )?;
    client.put::<IgnoredAny>(
        framework("asker"),
        &json!({"roles": ["asking"], "suppressed_roles": ["asking"]}),
    )?;
    (0..agents / 5).try_for_each(|n| {
        let request = framework(format!("framework{n}")).segment("requests").segment("large");
        Ok(client.put::<IgnoredAny>(request, &json!({"alternatives": own_size(n)})).map(drop)?)
    })
}

/// Also returns how long each of another client's heartbeats took during `work`.
fn beside_heartbeats<T>(
    client: &Client,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<(T, Vec<f64>)> {
    let is_done = AtomicBool::new(false);
    let beat =
        || Ok(client.post::<IgnoredAny>(framework("framework0").segment("heartbeat"), &json!({}))?);
    scope(|threads| {
        let heartbeats = threads.spawn(|| {
            let mut samples = vec![timed(beat)?.1];
            while !is_done.load(Relaxed) {
                sleep(Duration::from_millis(2));
                samples.push(timed(beat)?.1);
            }
            anyhow::Ok(samples)
        });
        let outcome = work();
        is_done.store(true, Relaxed);
        Ok((outcome?, heartbeats.join().ok().context("the heartbeats failed")??))
    })
}

/// Each offer is accepted and its task released, and the next request follows at once.
fn requests_to_offers(client: &Client, count: usize) -> anyhow::Result<Vec<f64>> {
    let asker = framework("asker");
    let one = |_| {
        let (offer, took) = timed(|| {
            client.put::<IgnoredAny>(
                asker.segment("requests").segment("small"),
                &json!({"alternatives": "cpus:0.5"}),
            )?;
            let mut page: Value = client.get(asker.segment("offers").query("wait", "30s"))?;
            page["items"].get_mut(0).map(Value::take).context("no offer followed a request")
        })?;
        let launch = json!({"type": "launch", "tasks": [{"id": "small", "resources": "cpus:0.5"}]});
        client.post::<IgnoredAny>(
            asker.segment("accept"),
            &json!({"offers": [offer["id"]], "operations": [launch]}),
        )?;
        client.delete(asker.segment("tasks").segment("small"))?;
        Ok(took)
    };
    (0..count).map(one).collect()
}

/// Each asks for the longest page of agents, and reads none of it.
fn stall_readers(client: &Client, pause: Duration) -> anyhow::Result<Vec<impl Read>> {
    let ask = |_| client.stream(Route::new("/v1/agents").query("limit", "10000"));
    let readers = (0..STALLED_READERS).map(ask).collect::<Result<_, _>>()?;
    sleep(pause);
    Ok(readers)
}

fn lists_beside_a_lost_task(client: &Client, agents: usize) -> anyhow::Result<Vec<f64>> {
    for round in 0..SMALL_TASKS_ON_AN_AGENT {
        let task = |n| {
            let owner = format!("framework{}", (n + round) % (agents / 10));
            json!({"id": format!("{round}-{n}"), "framework": owner, "agent": format!("agent{n}"), "resources": "disk:1"})
        };
        change(client, json!({"tasks": (0..agents).map(task).collect::<Vec<_>>()}))?;
    }
    let lost = json!({"id": "lost", "framework": "asker", "agent": "gone", "resources": "cpus:1"});
    change(client, json!({"agents": {"gone": {"resources": "cpus:1"}}, "tasks": [lost]}))?;
    client.delete(Route::new("/v1/agents/gone").query("force", "true"))?;
    let list = |n| {
        let (page, took) = timed(|| {
            Ok(client.get::<Value>(Route::new("/v1/tasks").query("agent", format!("agent{n}")))?)
        })?;
        ensure!(
            page["items"].as_array().map(Vec::len) == Some(1 + SMALL_TASKS_ON_AN_AGENT),
            "agent{n} lists {page}"
        );
        Ok(took)
    };
    (0..agents.min(200)).map(list).collect()
}
