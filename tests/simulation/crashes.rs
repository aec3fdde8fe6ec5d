//! A crash before and after every record write, cloud write and publish. No sweep runs, so
//! redelivery and timers alone must finish the work.

use std::sync::{Arc, Mutex};

use super::memory::Memory;
use super::seams::{Effect, Mishap, Point};
use super::specs::{self, Variant};
use super::{cores, each_of};

/// Gets to `goal`, or else destroys, with a crash at the point of that number. Returns the points passed until then.
fn run(start: &Memory, goal: Option<Variant>, crash_at: Option<usize>) -> Vec<Point> {
    let passed = Arc::new(Mutex::new(Vec::new()));
    let log = passed.clone();
    start.copy().run(1, async |world| {
        world.state().trap = Some(Box::new(move |point, _| {
            let mut log = log.lock().unwrap();
            let is_timer =
                matches!(point, Point::Before(Effect::Timer) | Point::After(Effect::Timer));
            if is_timer || crash_at.is_some_and(|it| log.len() > it) {
                return None;
            }
            log.push(point.clone());
            (crash_at == Some(log.len() - 1)).then_some(Mishap::Crash)
        }));
        world.submit(goal.map_or(specs::destroy(false), Variant::deploy)).await.unwrap();
        match goal {
            Some(variant) => world.assert_becomes(variant).await,
            None => drop(world.assert_is_destroyed().await),
        }
        assert_eq!(world.state().tally.get("Crash"), crash_at.and(Some(&1)));
    });
    passed.lock().unwrap().clone()
}

fn sweep(what: &str, from: Option<Variant>, goal: Option<Variant>) {
    let start = Memory::new();
    if let Some(variant) = from {
        start.run(0, async |world| {
            world.submit(variant.deploy()).await.unwrap();
            world.assert_becomes(variant).await;
        });
    }
    let points = run(&start, goal, None);
    each_of(0..points.len() as u64, cores(), "point", |index| {
        let index = usize::try_from(index).unwrap();
        assert_eq!(
            run(&start, goal, Some(index)),
            points[..=index],
            "the crash was not where it was meant to be"
        );
    });
    let count = |is_it: fn(&Effect) -> bool| {
        points.iter().filter(|(Point::Before(it) | Point::After(it))| is_it(it)).count()
    };
    let (records, publishes) =
        (count(|it| *it == Effect::RecordWrite), count(|it| matches!(it, Effect::Publish(_))));
    let calls = points.len() - records - publishes;
    assert!(records > 0 && publishes > 0 && calls > 0);
    println!(
        "{what}: {records} crashes at record writes, {calls} at cloud writes, {publishes} at publishes"
    );
}

#[test]
#[ignore = "takes minutes"]
fn a_deploy_survives_a_crash_at_every_point() {
    sweep("deploy", None, Some(Variant::Whole));
}

#[test]
#[ignore = "takes minutes"]
fn an_update_survives_a_crash_at_every_point() {
    sweep("update", Some(Variant::MorePools), Some(Variant::OtherGpus));
}

#[test]
#[ignore = "takes minutes"]
fn a_destroy_survives_a_crash_at_every_point() {
    sweep("destroy", Some(Variant::Whole), None);
}

#[test]
#[ignore = "takes minutes"]
fn a_production_cluster_survives_a_crash_at_every_point() {
    sweep("to production", Some(Variant::Bare), Some(Variant::Production));
    sweep("destroy of production", Some(Variant::Production), None);
}
