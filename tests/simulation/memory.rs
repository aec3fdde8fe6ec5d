//! A cloud and a store in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;

use super::clock::SteppedClock;
use super::world::{Backend, World};
use super::{roomy_thread, specs};
use crate::clock::{Clock, Time};
use crate::cloud::{Fault, FaultClass, Running};
use crate::preflight::{Checks, Disruption, Disturbed, Interruption};
use crate::record::{Edge, Operation, Record, ResourceId, Stage};
use crate::resources::{
    Call, Change, Desired, Erased, Health, Mark, Next, Observation, Observed, ObservedState,
    Operations, Ownership, Write,
};
use crate::settings::Timing;
use crate::stages::{Report, fallback};
use crate::store::{Generation, Listed, Object, Store, StoreError};

const SLOW_KINDS: [&str; 7] =
    ["lustre", "cluster", "pool", "network", "subnet", "nat", "filestore"];
const OPERATION: Duration = Duration::from_secs(8);
const ACCOUNT_LAG: Duration = Duration::from_secs(8);

pub struct Memory {
    pub clock: Arc<SteppedClock>,
    contents: Mutex<Contents>,
}

#[derive(Clone, Default)]
pub struct Contents {
    live: BTreeMap<ResourceId, Live>,
    objects: BTreeMap<String, (Bytes, Option<String>, Generation)>,
    serial: i64,
    /// Every call about this kind fails in this way.
    pub outage: Option<(&'static str, FaultClass)>,
    /// Like `outage`, but only for writes.
    pub refusal: Option<(&'static str, FaultClass)>,
    /// The work on the GPU pool.
    pub running: Vec<String>,
    /// In its first zone, the GPU pool is being created for ever, and no error says so.
    pub is_queued: bool,
    /// Every operation reports this, whatever its own state.
    pub reported: Option<fn() -> Running>,
}

#[derive(Clone)]
struct Live {
    mark: Mark,
    serial: i64,
    config: Option<Value>,
    busy_until: Time,
    is_going: bool,
}

impl Memory {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { clock: Arc::default(), contents: Mutex::default() })
    }

    pub fn copy(&self) -> Arc<Self> {
        let clock = Arc::new(SteppedClock::starting_at(self.clock.now()));
        Arc::new(Self { clock, contents: Mutex::new(self.contents().clone()) })
    }

    /// Runs `story` in a world with this cloud and store.
    pub fn run<T: Send>(
        self: &Arc<Self>,
        seed: u64,
        story: impl AsyncFnOnce(&Arc<World>) -> T + Send,
    ) -> T {
        let timing = Timing { lease: Duration::from_secs(60), ..Timing::default() };
        let (store, cloud, checks) = (self.clone(), self.clone(), self.clone());
        let memory = self.clone();
        let is_running = Box::new(move |work: &String| memory.contents().running.contains(work));
        let backend =
            Backend { clock: self.clock.clone(), store, cloud, checks, timing, is_running };
        let run = || self.clock.run(World::run(backend, seed, story));
        let ended =
            std::thread::scope(|scope| roomy_thread().spawn_scoped(scope, run).unwrap().join());
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// As they are now, without what has finished being deleted.
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        let (mut contents, now) = (self.contents.lock().unwrap(), self.clock.now());
        let gone: Vec<_> =
            contents.live.extract_if(.., |_, it| it.is_going && it.busy_until <= now).collect();
        for (container, _) in gone {
            contents
                .live
                .retain(|id, _| specs::catalogue()[id].meta.edges.container() != Some(&container));
        }
        contents
    }
}

/// What Google itself knows to depend on other things. Kubernetes objects may come and go in any order.
fn prerequisites(desired: &Desired) -> impl Iterator<Item = &ResourceId> {
    desired.meta.edges.needs().filter(|_| SLOW_KINDS.contains(&&*desired.locator.kind))
}

fn check(fault: Option<&(&str, FaultClass)>, call: &Call) -> Result<(), Fault> {
    match fault {
        Some((kind, class)) if *kind == call.locator.kind => {
            Err(Fault::new(class.clone(), "an outage"))
        }
        _ => Ok(()),
    }
}

impl Contents {
    fn create(
        &mut self,
        desired: &Desired,
        call: &Call,
        now: Time,
        busy_until: Time,
    ) -> Result<(), Fault> {
        let is_ready = |id: &ResourceId| {
            self.live.get(id).is_some_and(|it| it.busy_until <= now && !it.is_going)
        };
        if let Some(missing) = desired
            .meta
            .edges
            .container()
            .into_iter()
            .chain(prerequisites(desired))
            .find(|it| !is_ready(it))
        {
            return Err(Fault::new(FaultClass::Invalid, format!("{missing} is not there")));
        }
        let mark = match desired.ownership {
            Ownership::Share => Mark::Shared { used_by_us: true, used_by_others: false },
            Ownership::Contribute => Mark::None,
            _ => call.owner.mark(),
        };
        let mut made = vec![(desired.id.clone(), call.config.clone())];
        let first_pool = call.config.as_ref().map(|it| it["nodes"]["FirstPool"].clone());
        let comes_along = |other: &&Desired| {
            other.meta.edges.to(&[Edge::CreatedWith]).any(|id| *id == desired.id)
        };
        made.extend(
            specs::catalogue()
                .values()
                .filter(comes_along)
                .map(|pool| (pool.id.clone(), first_pool.clone())),
        );
        let controlled = desired.meta.edges.needs().map(|id| &specs::catalogue()[id]);
        made.extend(
            controlled
                .filter(|it| it.ownership == Ownership::OwnIndirectly)
                .map(|it| (it.id.clone(), it.config.clone())),
        );
        for (id, config) in made {
            self.serial += 1;
            let live = Live {
                mark: mark.clone(),
                serial: self.serial,
                config,
                busy_until,
                is_going: false,
            };
            self.live.entry(id).or_insert(live);
        }
        Ok(())
    }
}

#[async_trait]
impl Operations for Memory {
    async fn observe(&self, call: &Call) -> Result<Observed, Fault> {
        let (contents, now, kind) = (self.contents(), self.clock.now(), &*call.locator.kind);
        check(contents.outage.as_ref(), call)?;
        let is_gpu_pool = call.locator.at["name"] == "l4" && kind == "pool";
        let work = Arc::new(if is_gpu_pool { contents.running.clone() } else { Vec::new() });
        let seen =
            |state, changes| Observed::Resource(Observation { state, changes, live: work.clone() });
        let live = contents.live.get(&specs::at(&call.locator).id);
        match kind {
            "apis" if live.is_none_or(|live| live.config != call.config) => {
                return Ok(Observed::Task(Next::Run("enabling", work as Erased).into()));
            }
            "apis" | "clearance" | "probe" => return Ok(Observed::Task(Next::Done.into())),
            _ => {}
        }
        Ok(live.filter(|it| kind != "account" || it.busy_until <= now).map_or(
            Observed::Absent,
            |live| {
                let health = match &live.config {
                    _ if now < live.busy_until => Health::Changing("busy".into()),
                    Some(config) if config["zones"][0] == specs::STOCKED_OUT => {
                        match contents.is_queued {
                            true => Health::Changing("queued".into()),
                            false => Health::Broken("GCE_STOCKOUT".into()),
                        }
                    }
                    _ => Health::Ready,
                };
                let cloud_id = Some(live.serial.to_string());
                let change =
                    call.config.as_ref().zip(live.config.as_ref()).and_then(|(config, has)| {
                        Change::replacing(
                            "machineType",
                            &has["spec"]["machineType"],
                            &config["spec"]["machineType"],
                        )
                        .or_else(|| {
                            Change::restarting("labels", &has["labels"], &config["labels"])
                                .filter(|_| is_gpu_pool)
                        })
                        .or_else(|| Change::in_place("settings", has, config))
                    });
                seen(
                    ObservedState {
                        mark: live.mark.clone(),
                        cloud_id,
                        health,
                        ..ObservedState::default()
                    },
                    Vec::from_iter(change),
                )
            },
        ))
    }

    async fn write(&self, call: &Call, write: &Write) -> Result<Option<Operation>, Fault> {
        let (mut contents, now, desired) =
            (self.contents(), self.clock.now(), specs::at(&call.locator));
        check(contents.outage.as_ref(), call)?;
        check(contents.refusal.as_ref(), call)?;
        let is_slow = SLOW_KINDS.contains(&&*call.locator.kind);
        let ends = if is_slow { now + OPERATION } else { now };
        let mut users = contents
            .live
            .keys()
            .filter(|it| prerequisites(&specs::catalogue()[*it]).any(|it| *it == desired.id));
        let user = users.next().cloned();
        match (write, contents.live.get_mut(&desired.id)) {
            (Write::Create, None) if call.locator.kind == "account" => {
                contents.create(desired, call, now, now + ACCOUNT_LAG)?
            }
            (Write::Create | Write::Run(..), None) => contents.create(desired, call, now, ends)?,
            (Write::Create, Some(live)) if desired.ownership == Ownership::Contribute => {
                live.config.clone_from(&call.config)
            }
            (Write::Create, Some(_)) => {
                return Err(Fault::new(FaultClass::AlreadyExists, "it exists"));
            }
            (_, None) => return Err(Fault::new(FaultClass::NotFound, "it does not exist")),
            (_, Some(live)) if now < live.busy_until => {
                return Err(Fault::new(FaultClass::Busy, "it is busy"));
            }
            (Write::Update(_) | Write::Run(..), Some(live)) => live.config.clone_from(&call.config),
            (Write::Delete(_), Some(_)) if user.is_some() => {
                return Err(Fault::new(FaultClass::Invalid, format!("{user:?} uses it")));
            }
            (Write::Delete(_), Some(live)) => (live.is_going, live.busy_until) = (true, ends),
            (Write::Release(_), Some(_)) => panic!("nothing else uses {}", desired.id),
        }
        Ok(is_slow.then(|| Operation::Container { name: ends.timestamp_millis().to_string() }))
    }

    async fn wait(&self, operation: &Operation) -> Option<Running> {
        if self.contents().reported.is_some() {
            return None;
        }
        let Operation::Container { name } = operation else { panic!("{operation:?}") };
        self.clock
            .sleep_until(Time::from_timestamp_millis(name.parse::<i64>().unwrap() + 1).unwrap())
            .await;
        self.poll(operation).await.ok()
    }

    async fn poll(&self, operation: &Operation) -> Result<Running, Fault> {
        let Operation::Container { name } = operation else { panic!("{operation:?}") };
        if let Some(reported) = self.contents().reported {
            return Ok(reported());
        }
        let runs = self.clock.now().timestamp_millis() <= name.parse().unwrap();
        Ok(if runs { Running::Still } else { Running::Finished })
    }
}

#[async_trait]
impl Checks for Memory {
    async fn review(&self, stage: Stage, record: &Record) -> Report {
        let (mut report, spec) = (Report::of(record), record.spec());
        if let Some(choice) = specs::gpu_capacity(spec).filter(|_| stage == Stage::Preflight)
            && !record.inventory.contains_key(&ResourceId::new("pool", "l4"))
        {
            fallback::choose(spec, &mut report.choices, "l4", choice);
        }
        report
    }

    async fn disruption(&self, _: &Record, disturbed: &Disturbed) -> Result<Disruption, Fault> {
        let mut found = Disruption::default();
        let id = ResourceId::new("pool", "l4");
        let config = self.contents().live.get(&id).and_then(|live| live.config.clone());
        let has_no_nodes = config.is_some_and(|config| config["zones"][0] == specs::STOCKED_OUT);
        if let Some((pool, _)) = disturbed.get_key_value(&id).filter(|_| !has_no_nodes) {
            let stopped = |what: &String| Interruption {
                what: what.clone(),
                cause: pool.clone(),
                pods: Vec::new(),
                is_work: true,
                is_final: false,
            };
            found.interruptions = self.contents().running.iter().map(stopped).collect();
        }
        Ok(found)
    }

    async fn rediscover(&self, record: &Record) -> Result<crate::record::Choices, Fault> {
        let mut choices = record.choices.clone();
        let pool = self.contents().live.get(&ResourceId::new("pool", "l4")).cloned();
        let found = specs::gpu_capacity(record.spec()).zip(pool.and_then(|live| live.config));
        if let Some((mut choice, config)) = found {
            choice.current.zones = serde_json::from_value(config["zones"].clone()).unwrap();
            choice.untried.clear();
            choices.zones.insert("l4".into(), choice.current.zones.clone());
            fallback::choose(record.spec(), &mut choices, "l4", choice);
        }
        Ok(choices)
    }

    async fn running(&self, _: &Record) -> Result<Vec<String>, Fault> {
        let contents = self.contents();
        let outage =
            contents.outage.as_ref().map(|(_, class)| Fault::new(class.clone(), "an outage"));
        outage.map_or(Ok(contents.running.clone()), Err)
    }
}

#[async_trait]
impl Store for Memory {
    fn place(&self) -> String {
        "memory".into()
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        let found = self.contents.lock().unwrap().objects.get(name).cloned();
        Ok(found.map(|(bytes, _, generation)| Object { bytes, generation }))
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        let mut contents = self.contents.lock().unwrap();
        if contents.objects.get(name).map(|it| it.2) != expected {
            return Err(StoreError::Conflict);
        }
        contents.serial += 1;
        let generation = Generation(contents.serial);
        contents.objects.insert(name.to_owned(), (bytes, summary, generation));
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let contents = self.contents.lock().unwrap();
        let found = contents.objects.iter().filter(|(name, _)| name.starts_with(folder));
        Ok(found
            .map(|(name, it)| Listed {
                name: name.clone(),
                summary: it.1.clone(),
                generation: Some(it.2),
            })
            .collect())
    }
}
