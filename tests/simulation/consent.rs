//! Requests that overlap and disagree about what may be lost, while work comes and goes.

use std::sync::Arc;

use super::memory::Memory;
use super::seams::{Effect, Mishap, Point};
use super::seeds::{Tally, weather};
use super::specs::{self, Variant};
use super::world::World;
use crate::cloud::FaultClass;
use crate::engine::Refusal;
use crate::record::{Consent, Phase, RequestBody, Revision, RevisionOutcome};
use crate::spec::OnDestroy;

/// In polls: about half of a deploy in calm weather, so that requests overtake each other.
const PAUSE: u64 = 25;

fn deploy(world: &World, running: &[String]) -> RequestBody {
    let below = |bound: usize| usize::try_from(world.state().dice.below(bound as u64)).unwrap();
    // Half of them restart the GPU pool, or undo that.
    let variant = match below(4) {
        0 => Variant::Whole,
        1 => Variant::Resized,
        _ => Variant::USUAL[below(Variant::USUAL.len())],
    };
    let RequestBody::Deploy { mut spec, consent: naming_all, .. } = variant.deploy() else {
        unreachable!()
    };
    spec.deletion_protection = below(3) == 0;
    spec.storage.buckets[0].on_destroy = [OnDestroy::Keep, OnDestroy::Delete][below(2)];
    let consent = match below(6) {
        0 => naming_all,
        1 => Consent { allow_interrupt: true, ..Consent::default() },
        2 => {
            Consent { allow_interrupt_of: running.iter().cloned().collect(), ..Consent::default() }
        }
        _ => Consent::default(),
    };
    RequestBody::Deploy { spec, consent, expect_revision: None }
}

pub async fn story(memory: &Memory, world: &Arc<World>) -> Tally {
    let below = |bound: u64| world.state().dice.below(bound);
    world.submit(Variant::Whole.deploy()).await.unwrap();
    world.ended().await;
    {
        let state = &mut *world.state();
        (state.trap, state.sweeps) = (Some(weather(&mut state.dice)), true);
    }
    for turn in 0..8 {
        let running = memory.contents().running.clone();
        let body =
            if below(5) == 0 { specs::destroy(below(2) == 0) } else { deploy(world, &running) };
        let before = world.record().await.latest_revision();
        match world.submit(body).await {
            Ok(()) => world.count("Accepted"),
            Err(refusal) => {
                let after = world.record().await.latest_revision();
                assert_eq!(before, after, "a refused request made a revision");
                world.count(match refusal {
                    Refusal::Protected(_) => "Refused for protection",
                    _ => "Refused otherwise",
                });
            }
        }
        // In two parts, so that work also starts between a revision's preflight and its calls.
        world.sleep_polls(below(4).try_into().unwrap()).await;
        memory.contents().running =
            Vec::from_iter((below(2) == 0).then(|| format!("Job sim/{turn}")));
        world.sleep_polls((below(PAUSE) * below(3)).try_into().unwrap()).await;
        let record = world.record().await;
        if record.failures().any(|(_, failure)| failure.reason.contains("would stop")) {
            let is_refused = record.revisions.current().outcome == Some(RevisionOutcome::Refused);
            world.count(if is_refused { "Work spared by preflight" } else { "Work spared later" });
        }
    }
    world.state().trap = None;
    world.ended().await;
    world.submit(Variant::Whole.deploy()).await.unwrap();
    world.assert_becomes(Variant::Whole).await;
    world.submit(specs::destroy(true)).await.unwrap();
    assert_eq!(world.assert_is_destroyed().await.kept().count(), 0);
    std::mem::take(&mut world.state().tally)
}

#[test]
#[ignore = "takes minutes"]
fn a_record_stays_small_over_thousands_of_revisions_and_none_is_lost() {
    const REVISIONS: u64 = 2000;
    let memory = Memory::new();
    memory.run(0, async |world| {
        world.submit(Variant::Bare.deploy()).await.unwrap();
        world.ended().await;
        let (engine, store) = (world.any_instance().1, &world.backend.store);
        let size =
            async || store.read("deployments/acme-ml/sim.json").await.unwrap().unwrap().bytes.len();
        // No events, so that each is overtaken before it is applied.
        world.state().trap = Some(Box::new(|point, _| {
            matches!(point, Point::Before(Effect::Publish(_) | Effect::Timer))
                .then_some(Mishap::Drop)
        }));
        let mut early = 0;
        for number in 2..=REVISIONS {
            let RequestBody::Deploy { mut spec, consent, .. } = Variant::Bare.deploy() else {
                unreachable!()
            };
            spec.labels.insert("edit".into(), format!("{number:04}"));
            let body = RequestBody::Deploy { spec, consent, expect_revision: Some(number - 1) };
            engine.submit(&world.request(&format!("{number:04}"), body)).await.unwrap();
            if number == 200 {
                early = size().await;
            }
        }
        assert!(size().await < early + 200, "{early} bytes grew to {}", size().await);
        let record = world.record().await;
        assert_eq!(record.applied_spec(), Variant::Bare.spec());
        let archived = store.list("revisions/acme-ml/sim").await.unwrap().len();
        let held = record.revisions.archivable().count() + 2;
        assert_eq!((archived + held) as u64, REVISIONS);
        let seventh = store.read("revisions/acme-ml/sim/7.json").await.unwrap().unwrap().bytes;
        let seventh: Revision = serde_json::from_slice(&seventh).unwrap();
        assert_eq!(
            (&*seventh.spec.labels["edit"], seventh.outcome),
            ("0007", Some(RevisionOutcome::Superseded))
        );
    });
}

#[test]
fn a_destroy_that_an_outage_defeats_is_tried_again_ever_less_often_and_a_refused_one_is_not() {
    for class in [FaultClass::Transient, FaultClass::Invalid] {
        let memory = Memory::new();
        memory.run(0, async |world| {
            world.state().sweeps = true;
            world.submit(Variant::Bare.deploy()).await.unwrap();
            world.ended().await;
            memory.contents().refusal = Some(("cluster", class.clone()));
            world.submit(specs::destroy(false)).await.unwrap();
            let mut failed = world.ended().await;
            if class == FaultClass::Invalid {
                world.sleep_polls(1500).await;
                return assert_eq!(world.record().await, failed);
            }
            let mut pauses = Vec::new();
            for _ in 0..6 {
                let next = world.until(|record| record.revision() > failed.revision()).await;
                pauses.push((next.started_at - failed.finished_at.unwrap()).num_minutes());
                assert_eq!(
                    next.revisions.current().agreed_at,
                    failed.revisions.current().agreed_at
                );
                failed = world.ended().await;
            }
            assert_eq!(pauses, [5, 10, 20, 40, 60, 60]);
            memory.contents().refusal = None;
            world.until(|record| record.phase == Phase::Destroyed).await;
            assert_eq!(world.assert_is_destroyed().await.kept().count(), 1);
        });
    }
}
