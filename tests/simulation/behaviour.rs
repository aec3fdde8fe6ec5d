//! One mishap at a time.

use std::sync::{Arc, Mutex};

use super::memory::Memory;
use super::seams::{Effect, Mishap, Point};
use super::specs::{self, Variant};
use super::world::{Job, World};
use crate::cloud::{FaultClass, Running};
use crate::engine::Refusal;
use crate::engine::observations::EarlyLook;
use crate::engine::plan::{Removals, removal_order};
use crate::events::{Milestone, StageEvent};
use crate::record::{Phase, Record, RequestBody, ResourceId, Stage, StageStatus};
use crate::resources::Graph;
use crate::spec::Spec;
use crate::stages::{Inputs, graph};

fn id(text: &str) -> ResourceId {
    text.parse().unwrap()
}

fn is_running(record: &Record, stage: Stage) -> bool {
    record.stages.get(&stage).is_some_and(|it| it.status == StageStatus::Running)
}

fn failures(record: &Record) -> String {
    record.failures().map(|(stage, it)| format!("{stage} {it}\n")).collect()
}

/// Sets a mishap for the first time that a point is reached.
fn once(world: &World, at: Point, mishap: Mishap) {
    let mut mishap = Some(mishap);
    world.state().trap = Some(Box::new(move |point, _| mishap.take_if(|_| *point == at)));
}

fn log_of(world: &World) -> Arc<Mutex<Vec<Effect>>> {
    let log: Arc<Mutex<Vec<Effect>>> = Arc::default();
    let shared = log.clone();
    world.state().trap = Some(Box::new(move |point, _| {
        if let Point::After(effect) = point {
            shared.lock().unwrap().push(effect.clone());
        }
        None
    }));
    log
}

/// A deploy reaches ready in spite of what `prepare` sets up, which must come to pass.
fn deploys_despite(prepare: impl FnOnce(&World) + Send) {
    Memory::new().run(0, async |world| {
        prepare(world);
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.assert_becomes(Variant::Whole).await;
        assert!(!world.state().tally.is_empty());
    });
}

#[test]
fn a_crash_between_a_write_and_its_event_needs_no_sweep() {
    deploys_despite(|world| {
        once(world, Point::Before(Effect::Publish(Milestone::ClusterReady)), Mishap::Crash)
    });
}

#[test]
fn a_create_that_a_crash_left_unrecorded_is_found_and_not_repeated() {
    deploys_despite(|world| {
        once(world, Point::After(Effect::Create(id("pool/l4"))), Mishap::Crash)
    });
}

#[test]
fn a_record_write_whose_reply_is_lost_is_recognised() {
    deploys_despite(|world| {
        world.state().trap = Some(Box::new(|point, _| {
            (*point == Point::After(Effect::RecordWrite)).then_some(Mishap::LostReply)
        }));
    });
}

#[test]
fn a_dead_handlers_lease_is_waited_out_on_a_timer() {
    deploys_despite(|world| {
        once(world, Point::Before(Effect::Create(id("cluster/sim"))), Mishap::Crash)
    });
}

#[test]
fn a_handler_that_outlives_its_lease_makes_no_call() {
    Memory::new().run(0, async |world| {
        // The write after preflight's event is the claim of one of the stages that it wakes.
        let mut armed = 0;
        world.state().trap = Some(Box::new(move |point, _| {
            armed += u8::from(
                armed == 0 && *point == Point::After(Effect::Publish(Milestone::PreflightPassed)),
            );
            let fires = armed == 1 && *point == Point::After(Effect::RecordWrite);
            armed += u8::from(fires);
            fires.then_some(Mishap::Pause)
        }));
        world.state().sweeps = true;
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.assert_becomes(Variant::Whole).await;
        assert_eq!(world.state().tally["Pause"], 1);
    });
}

#[test]
fn a_deployment_finishes_on_sweeps_alone() {
    Memory::new().run(0, async |world| {
        let is_signal =
            |point: &Point| matches!(point, Point::Before(Effect::Publish(_) | Effect::Timer));
        world.state().trap =
            Some(Box::new(move |point, _| is_signal(point).then_some(Mishap::Drop)));
        world.state().sweeps = true;
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.assert_becomes(Variant::Whole).await;
        world.submit(specs::destroy(true)).await.unwrap();
        world.assert_is_destroyed().await;
        assert!(
            world.state().tally["Drop"] > <Stage as strum::IntoEnumIterator>::iter().count() as u64
        );
    });
}

#[test]
fn a_stale_or_premature_event_changes_nothing() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::Bare.deploy()).await.unwrap();
        let first = world.ended().await;
        world.state().trap = Some(Box::new(|point, _| {
            matches!(point, Point::Before(Effect::Publish(_))).then_some(Mishap::Drop)
        }));
        world.submit(Variant::Whole.deploy()).await.unwrap();
        let (second, log) = (world.record().await, log_of(world));
        for event in [
            StageEvent::new(Milestone::DeployAccepted, &first),
            StageEvent::new(Milestone::ClusterReady, &second),
        ] {
            world.jobs.unbounded_send(Job::Deliver(world.now(), event)).unwrap();
        }
        world.sleep_polls(5).await;
        assert_eq!(*log.lock().unwrap(), []);
    });
}

#[test]
fn a_repeated_request_does_not_revive_a_destroyed_deployment() {
    Memory::new().run(0, async |world| {
        world.submit_as("first", Variant::Bare.deploy()).await.unwrap();
        world.submit(specs::destroy(true)).await.unwrap();
        let destroyed = world.assert_is_destroyed().await;
        world.submit_as("first", Variant::Bare.deploy()).await.unwrap();
        assert!(matches!(
            world.submit_as("first", Variant::Whole.deploy()).await,
            Err(Refusal::IdReused)
        ));
        assert_eq!(world.record().await, destroyed);
    });
}

#[test]
fn a_join_fires_once_however_often_its_events_come() {
    Memory::new().run(0, async |world| {
        let creates = Arc::new(Mutex::new(0));
        let count = creates.clone();
        world.state().trap = Some(Box::new(move |point, _| {
            *count.lock().unwrap() +=
                u32::from(*point == Point::Before(Effect::Create(id("cluster/sim"))));
            matches!(point, Point::Before(Effect::Publish(_))).then_some(Mishap::Repeat)
        }));
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.assert_becomes(Variant::Whole).await;
        assert_eq!(*creates.lock().unwrap(), 1);
    });
}

#[test]
fn a_poll_that_sees_no_change_writes_nothing() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::Bare.deploy()).await.unwrap();
        let has_operation = |it: &Record| {
            it.inventory.get(&id("cluster/sim")).is_some_and(|it| it.operation.is_some())
        };
        world.until(has_operation).await;
        let log = log_of(world);
        world.sleep_polls(1).await;
        assert_eq!(*log.lock().unwrap(), [Effect::Timer]);
    });
}

#[test]
fn pools_and_independent_stages_run_side_by_side() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::MorePools.deploy()).await.unwrap();
        let record = world.until(|it| it.stages[&Stage::Kueue].has_ended()).await;
        assert_eq!(
            record.stages[&Stage::NodePools].waiting(),
            ["pool/extra: creating", "pool/l4: creating"]
        );
    });
}

#[test]
fn of_the_updates_in_mid_flight_the_latest_wins() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.until(|it| is_running(it, Stage::NodePools)).await;
        for variant in [Variant::MorePools, Variant::OtherGpus] {
            world.submit(variant.deploy()).await.unwrap();
        }
        world.assert_becomes(Variant::OtherGpus).await;
    });
}

#[test]
fn a_destroy_at_any_stage_of_a_deploy_leaves_nothing() {
    for stage in [Stage::Network, Stage::Accounts, Stage::Cluster, Stage::NodePools, Stage::Ray] {
        Memory::new().run(0, async |world| {
            world.submit(Variant::Whole.deploy()).await.unwrap();
            world.until(|it| it.stages[&stage].status != StageStatus::Pending).await;
            world.submit(specs::destroy(true)).await.unwrap();
            assert!(matches!(
                world.submit(Variant::Whole.deploy()).await,
                Err(Refusal::BeingDestroyed(_))
            ));
            assert_eq!(world.assert_is_destroyed().await.kept().count(), 0);
        });
    }
}

#[test]
fn a_create_that_lands_after_the_destroy_began_is_still_removed() {
    Memory::new().run(0, async |world| {
        let late = Point::Before(Effect::Create(id("cluster/sim")));
        world.state().trap =
            Some(Box::new(move |point, _| (*point == late).then_some(Mishap::LateCall)));
        world.submit(Variant::Bare.deploy()).await.unwrap();
        world.until(|_| world.state().tally.contains_key("LateCall")).await;
        world.submit(specs::destroy(true)).await.unwrap();
        assert_eq!(world.assert_is_destroyed().await.kept().count(), 0);
    });
}

#[test]
fn a_broken_pool_is_made_again_only_once_no_delete_can_still_land() {
    Memory::new().run(0, async |world| {
        let times: Arc<Mutex<[Vec<_>; 2]>> = Arc::default();
        let (log, clock) = (times.clone(), world.backend.clock.clone());
        world.state().trap = Some(Box::new(move |point, _| {
            let [deletes, creates] = &mut *log.lock().unwrap();
            creates.extend(
                (*point == Point::Before(Effect::Create(id("pool/l4")))).then(|| clock.now()),
            );
            let is_late =
                *point == Point::Before(Effect::Delete(id("pool/l4"))) && deletes.len() < 2;
            deletes.extend(is_late.then(|| clock.now()));
            is_late.then_some(Mishap::LateCall)
        }));
        world.submit(Variant::Whole.deploy()).await.unwrap();
        // The update ends the fallback's own removal, so the pool is met as merely broken.
        world.until(|_| world.state().tally.contains_key("LateCall")).await;
        world.submit(Variant::Resized.deploy()).await.unwrap();
        world.assert_becomes(Variant::Resized).await;
        let [deletes, creates] = times.lock().unwrap().clone();
        assert!(creates[1] > *deletes.last().unwrap() + world.backend.timing.lease);
    });
}

#[test]
fn a_step_that_kills_every_handler_is_given_up_and_can_be_retried() {
    Memory::new().run(0, async |world| {
        let poison = Point::Before(Effect::Create(id("cluster/sim")));
        world.state().trap =
            Some(Box::new(move |point, _| (*point == poison).then_some(Mishap::Crash)));
        world.submit(Variant::Bare.deploy()).await.unwrap();
        let record = world.ended().await;
        assert!(
            failures(&record).contains("cluster/sim: gave up after 10 handlers died"),
            "{}",
            failures(&record)
        );
        world.state().trap = None;
        world.submit(record.unfinished_request().unwrap()).await.unwrap();
        world.assert_becomes(Variant::Bare).await;
    });
}

#[test]
fn a_pool_that_stays_queued_gives_way_before_its_stage_gives_up() {
    let memory = Memory::new();
    memory.contents().is_queued = true;
    memory.run(0, async |world| {
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.sleep_polls(1000).await;
        let record = world.ended().await;
        assert_eq!(record.phase, Phase::Ready, "{}", failures(&record));
        assert!(record.choices.capacity["l4"].attempts[0].reason.contains("deadline"));
    });
}

#[test]
fn no_error_is_retried_for_ever() {
    for (class, minutes) in [
        (FaultClass::Invalid, 0..2),
        (FaultClass::Denied, 9..12),
        (FaultClass::Transient, 10..12),
        (FaultClass::Busy, 20..22),
    ] {
        let memory = Memory::new();
        memory.run(0, async |world| {
            world.submit(Variant::Bare.deploy()).await.unwrap();
            world.until(|it| is_running(it, Stage::Network)).await;
            memory.contents().outage = Some(("subnet", class.clone()));
            let record = world.ended().await;
            assert!(failures(&record).starts_with("network subnet/sim"), "{}", failures(&record));
            let took = (record.finished_at.unwrap() - record.started_at).num_minutes();
            assert!(minutes.contains(&took), "{class:?} took {took} minutes");
        });
    }
}

#[test]
fn a_dead_kubernetes_api_keeps_neither_gpus_nor_the_cluster_billing() {
    let memory = Memory::new();
    memory.run(0, async |world| {
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.ended().await;
        memory.contents().outage = Some(("clearance", FaultClass::Transient));
        world.submit(specs::destroy(true)).await.unwrap();
        let record = world.until(|it| !it.inventory.contains_key(&id("pool/l4"))).await;
        assert!((world.now() - record.started_at).num_seconds() < 30);
        let record = world.assert_is_destroyed().await;
        assert!(record.warnings.concat().contains("look for load balancers"));
    });
}

#[test]
fn a_cluster_goes_with_its_gpu_pool_and_beside_its_volume() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::Whole.deploy()).await.unwrap();
        world.ended().await;
        world.submit(specs::destroy(true)).await.unwrap();
        let record = world.until(|it| it.inventory[&id("cluster/sim")].operation.is_some()).await;
        assert_eq!(record.inventory[&id("pool/l4")].operation, None);
        // As if the cluster's operation were an earlier revision's.
        let removals = Removals::of(&record, &Graph::default());
        let due = removal_order::due(&record, &removals, &Default::default());
        assert!(!due.contains(&&id("filestore/shared")));
        let record =
            world.until(|it| it.inventory[&id("filestore/shared")].operation.is_some()).await;
        assert!(record.inventory.contains_key(&id("cluster/sim")));
        world.assert_is_destroyed().await;
    });
}

#[test]
fn a_cluster_that_cannot_be_deleted_loses_its_gpu_pool_and_not_its_volume() {
    for class in [FaultClass::Busy, FaultClass::Invalid] {
        let memory = Memory::new();
        memory.run(0, async |world| {
            world.submit(Variant::Whole.deploy()).await.unwrap();
            world.ended().await;
            memory.contents().refusal = Some(("cluster", class.clone()));
            world.submit(specs::destroy(true)).await.unwrap();
            let record = world.until(|it| !it.inventory.contains_key(&id("pool/l4"))).await;
            assert!((world.now() - record.started_at).num_seconds() < 30);
            world.sleep_polls(100).await;
            let record = world.record().await;
            assert_eq!(record.inventory[&id("filestore/shared")].operation, None);
            if class == FaultClass::Busy {
                memory.contents().refusal = None;
                assert_eq!(world.ended().await.phase, Phase::Destroyed);
            } else {
                assert!(failures(&record).contains("cluster/sim"), "{}", failures(&record));
            }
        });
    }
}

#[test]
fn a_move_needs_consent_even_if_the_cluster_cannot_be_read() {
    let memory = Memory::new();
    memory.run(0, async |world| {
        world.submit(Variant::Bare.deploy()).await.unwrap();
        world.ended().await;
        memory.contents().outage = Some(("cluster", FaultClass::Transient));
        let spec = Box::new(Spec {
            location: "us-central1-a".parse().unwrap(),
            ..Variant::Bare.spec().clone()
        });
        world
            .submit(RequestBody::Deploy {
                spec,
                consent: Default::default(),
                expect_revision: None,
            })
            .await
            .unwrap();
        let record = world.ended().await;
        assert_eq!(record.phase, Phase::Failed);
        assert!(failures(&record).contains("--allow-replace cluster/sim"), "{}", failures(&record));
    });
}

#[test]
fn an_early_look_serves_only_while_the_same_is_wanted() {
    Memory::new().run(0, async |world| {
        world.submit(Variant::Whole.deploy()).await.unwrap();
        let (record, engine) = (Record::clone(&*world.ended().await), world.any_instance().1);
        let mut moved = record.clone();
        moved
            .choices
            .zones
            .values_mut()
            .for_each(|it| *it = vec!["us-central1-f".parse().unwrap()]);
        for (later, serves) in [(&record, true), (&moved, false)] {
            let early = EarlyLook::take(&*engine.operations, record.clone()).await;
            assert_eq!(early.serving(later, &graph(&Inputs::of(later))).is_some(), serves);
        }
    });
}

#[test]
fn a_stockout_is_no_longer_reported_once_its_operation_goes_on() {
    let memory = Memory::new();
    memory.run(0, async |world| {
        let says = |record: &Record, note: &str| {
            record.stages.values().flat_map(|it| it.work.values()).any(|it| it.note == note)
        };
        memory.contents().reported = Some(|| Running::Hindered("a stockout".into()));
        world.submit(Variant::Bare.deploy()).await.unwrap();
        world.until(|record| says(record, "a stockout")).await;
        memory.contents().reported = Some(|| Running::Still);
        let record = world.until(|record| !says(record, "a stockout")).await;
        assert!(says(&record, "an operation on it is still running"), "{}", failures(&record));
        memory.contents().reported = None;
        world.assert_becomes(Variant::Bare).await;
    });
}
