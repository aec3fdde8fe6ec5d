//! Random stories: bad weather, updates and destroys at any moment, then calm.
//!
//! In memory the clock is stepped, so a seed replays exactly. The GPU pool meets a stockout in its
//! first zone and falls back; no other operation fails, and users have nothing on the cluster but
//! the jobs in `consent`. The tests in `tests/known-failures.tsv` cover both gaps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::memory::Memory;
use super::seams::{Effect, Mishap, Point};
use super::specs::{self, Variant};
use super::world::{Dice, Trap, World};
use super::{cores, each_of};
use crate::engine::Refusal;

pub type Tally = BTreeMap<String, u64>;

/// In polls: a little longer than a deploy takes in calm weather.
const HORIZON: u32 = 50;

/// Each mishap has a chance of its own, in thousandths, of up to the figure here. A third are absent.
pub fn weather(dice: &mut Dice) -> Trap {
    use Mishap::*;
    let most = [
        (Crash, 15),
        (Pause, 15),
        (Drop, 300),
        (Repeat, 400),
        (Delay, 300),
        (LateCall, 200),
        (LostReply, 200),
    ];
    let chances = most.map(|(mishap, most)| (mishap, dice.below(most) * dice.below(3).min(1)));
    Box::new(move |point, dice| {
        let fits = |mishap| match (mishap, point) {
            (Crash | Pause, _) | (LostReply, Point::After(_)) => true,
            (Drop | Repeat | Delay, Point::Before(effect)) => {
                matches!(effect, Effect::Publish(_) | Effect::Timer)
            }
            (LateCall, Point::Before(effect)) => {
                matches!(effect, Effect::Create(_) | Effect::Update(_) | Effect::Delete(_))
            }
            _ => false,
        };
        chances
            .iter()
            .find(|(mishap, chance)| fits(*mishap) && dice.below(1000) < *chance)
            .map(|it| it.0)
    })
}

pub async fn story(world: &Arc<World>) -> Tally {
    story_among(world, Variant::USUAL).await
}

async fn story_among(world: &Arc<World>, variants: &[Variant]) -> Tally {
    let below = |bound: u64| world.state().dice.below(bound);
    let a_while = async || world.sleep_polls(below(HORIZON.into()).try_into().unwrap()).await;
    let variant = || variants[usize::try_from(below(variants.len() as u64)).unwrap()];
    let storm = || {
        let state = &mut *world.state();
        (state.trap, state.sweeps) = (Some(weather(&mut state.dice)), true);
    };

    storm();
    let mut goal = Some(variant());
    world.submit(goal.unwrap().deploy()).await.unwrap();
    for _ in 0..below(4) {
        a_while().await;
        if below(3) == 0 {
            world.ended().await;
        }
        let moment =
            if world.record().await.phase.is_in_flight() { "in mid-flight" } else { "at rest" };
        let next = (below(4) > 0).then(variant);
        match world
            .submit(next.map_or_else(|| specs::destroy(below(2) == 0), Variant::deploy))
            .await
        {
            Err(Refusal::BeingDestroyed(_)) if goal.is_none() => continue,
            result => result.unwrap(),
        }
        world.count(format!("{} {moment}", next.map_or("Destroy", |_| "Update")));
        goal = next;
    }
    a_while().await;
    world.state().trap = None;
    if let Some(variant) = goal {
        world.assert_becomes(variant).await;
        storm();
        world.submit(specs::destroy(below(2) == 0)).await.unwrap();
        a_while().await;
        world.state().trap = None;
    }
    if world.assert_is_destroyed().await.kept().next().is_some() {
        world.submit(specs::destroy(true)).await.unwrap();
        assert_eq!(world.assert_is_destroyed().await.kept().count(), 0);
    }
    std::mem::take(&mut world.state().tally)
}

/// KEELWAY_TEST_SEEDS, as `FROM..TO`, beats `usual`.
pub fn run_seeds(usual: Range<u64>, threads: usize, run: impl Fn(u64) -> Tally + Sync) {
    let seeds = std::env::var("KEELWAY_TEST_SEEDS").map_or(usual, |text| {
        let (from, to) = text.split_once("..").expect("KEELWAY_TEST_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let (total, start) = (Mutex::new(Tally::new()), Instant::now());
    each_of(seeds.clone(), threads, "seed", |seed| {
        for (what, times) in run(seed) {
            *total.lock().unwrap().entry(what).or_default() += times;
        }
    });
    println!(
        "seeds {seeds:?} passed in {:.0?}: {:#?}",
        start.elapsed(),
        total.into_inner().unwrap()
    );
}

#[test]
#[ignore = "takes minutes"]
fn in_memory() {
    run_seeds(0..80, cores(), |seed| Memory::new().run(seed, story));
}

#[test]
#[ignore = "takes minutes"]
fn in_memory_with_a_production_cluster() {
    let variants = [Variant::Production, Variant::Production, Variant::Bare];
    run_seeds(0..20, cores(), |seed| {
        Memory::new().run(seed, async |world| story_among(world, &variants).await)
    });
}

#[test]
#[ignore = "takes minutes"]
fn in_memory_with_requests_that_disagree() {
    run_seeds(0..40, cores(), |seed| {
        let memory = Memory::new();
        memory.run(seed, async |world| crate::simulation::consent::story(&memory, world).await)
    });
}

#[test]
fn a_destroy_that_overtakes_the_first_create_shows_that_the_network_may_go() {
    assert_eq!(Memory::new().run(2472, story)["Destroy in mid-flight"], 1);
}

#[test]
fn a_destroys_plan_shows_kept_data_that_a_deploy_under_way_gives_up() {
    let memory = Memory::new();
    let tally =
        memory.run(6899, async |world| crate::simulation::consent::story(&memory, world).await);
    assert!(tally["Accepted"] >= 3, "{tally:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let run = || Memory::new().run(3, async |world| (story(world).await, world.record().await));
    let first = run();
    assert!(first.0.len() > 2, "{:?}", first.0);
    assert_eq!(first, run());
}

#[test]
fn each_deliberate_breakage_still_fits_the_source() {
    for line in include_str!("../../tests/breakages.tsv").lines().skip(1) {
        let [_, file, from, _] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let source =
            std::fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_eq!(source.matches(from).count(), 1, "{line}");
    }
}

#[test]
fn each_test_that_a_known_failure_names_exists() {
    fn source(folder: &std::path::Path) -> String {
        let paths = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
        paths
            .map(|it| if it.is_dir() { source(&it) } else { std::fs::read_to_string(it).unwrap() })
            .collect()
    }
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let code =
        ["src", "tests/it", "tests/simulation"].map(|folder| source(&root.join(folder))).concat();
    let rows: Vec<&str> = include_str!("../../tests/known-failures.tsv").lines().skip(1).collect();
    assert!(rows.len() >= 47);
    for row in rows {
        let [_, tests] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        for name in tests.split(' ') {
            assert!(code.contains(&format!("fn {name}()")), "{row}");
        }
    }
}
