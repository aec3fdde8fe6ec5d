//! One instance's store, bus and cloud, with a point before and after each effect at which something can go wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;

use super::specs;
use super::world::{Job, State, World};
use crate::bus::Bus;
use crate::cloud::{Fault, FaultClass, Running};
use crate::engine::Engine;
use crate::events::{Milestone, StageEvent};
use crate::ids::Ids;
use crate::record::{Driver, Operation, Record, ResourceId};
use crate::resources::{Call, Observed, Operations, Write};
use crate::store::{Generation, Listed, Object, Records, Store, StoreError};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    RecordWrite,
    Create(ResourceId),
    Update(ResourceId),
    Delete(ResourceId),
    Publish(Milestone),
    Timer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Point {
    Before(Effect),
    After(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Mishap {
    /// The instance dies, with every delivery that it has in hand.
    Crash,
    /// The handler stands still for longer than its lease.
    Pause,
    /// Before an event or timer.
    Drop,
    /// Before an event or timer.
    Repeat,
    /// Before an event or timer: it comes after later ones.
    Delay,
    /// Before a cloud write: the caller times out, and the call takes effect later.
    LateCall,
    /// After any effect.
    LostReply,
}

pub struct Instance {
    world: Arc<World>,
    crashed: AtomicBool,
}

impl Instance {
    pub fn start(world: &Arc<World>) -> (Arc<Self>, Arc<Engine>) {
        let instance = Arc::new(Self { world: world.clone(), crashed: AtomicBool::new(false) });
        let engine = Engine {
            driver: Driver::Service,
            records: Records::new(instance.clone()),
            bus: instance.clone(),
            operations: instance.clone(),
            checks: world.backend.checks.clone(),
            clock: world.backend.clock.clone(),
            ids: instance.clone(),
            timing: world.backend.timing,
            write_locks: Default::default(),
            waits: Default::default(),
        };
        (instance, Arc::new(engine))
    }

    pub fn has_crashed(&self) -> bool {
        self.crashed.load(Ordering::Relaxed)
    }

    pub async fn unless_it_crashes<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let crash = async {
            while !self.has_crashed() {
                self.world.sleep_polls(1).await;
            }
        };
        tokio::select! {
            biased;
            () = crash => None,
            result = work => Some(result),
        }
    }

    /// Takes a moment, in which other handlers run.
    async fn travel(&self) {
        let span = self.world.state().dice.part_of(self.world.backend.timing.poll / 50);
        self.world.backend.clock.sleep(span).await;
        self.stop_if_crashed().await;
    }

    async fn stop_if_crashed(&self) {
        if self.has_crashed() {
            std::future::pending::<()>().await;
        }
    }

    async fn pass(&self, point: Point) -> Option<Mishap> {
        self.travel().await;
        let mishap = {
            let State { trap, dice, .. } = &mut *self.world.state();
            trap.as_mut()?(&point, dice)?
        };
        self.world.count(mishap);
        match mishap {
            Mishap::Crash => self.crashed.store(true, Ordering::Relaxed),
            Mishap::Pause => {
                let lease = self.world.backend.timing.lease;
                let span = lease + self.world.state().dice.part_of(lease);
                self.world.backend.clock.sleep(span).await;
            }
            _ => {}
        }
        self.stop_if_crashed().await;
        Some(mishap)
    }

    async fn send(&self, effect: Effect, event: &StageEvent) -> Result<(), Fault> {
        let mishap = self.pass(Point::Before(effect.clone())).await;
        let (due, poll) = (
            event.about.timer.map_or(self.world.now(), |it| it.due),
            self.world.backend.timing.poll,
        );
        let is_new = effect != Effect::Timer || self.world.state().timer_names.insert(event.id());
        let late = due + self.world.state().dice.part_of(poll * 20);
        let times = match mishap {
            _ if !is_new => vec![],
            Some(Mishap::Drop) => vec![],
            Some(Mishap::Repeat) => vec![due, due, late],
            Some(Mishap::Delay) => vec![late],
            _ => vec![due],
        };
        for time in times {
            self.world.jobs.unbounded_send(Job::Deliver(time, event.clone())).unwrap();
        }
        match self.pass(Point::After(effect)).await {
            Some(Mishap::LostReply) => Err(lost()),
            _ => Ok(()),
        }
    }
}

fn lost() -> Fault {
    Fault::new(FaultClass::Transient, "the reply was lost")
}

impl Ids for Instance {
    fn fresh(&self) -> String {
        format!("{:016x}", self.world.state().dice.below(u64::MAX))
    }
}

#[async_trait]
impl Bus for Instance {
    async fn publish(&self, event: &StageEvent) -> Result<(), Fault> {
        self.send(Effect::Publish(event.milestone), event).await
    }

    async fn schedule(&self, event: &StageEvent) -> Result<(), Fault> {
        self.send(Effect::Timer, event).await
    }
}

#[async_trait]
impl Store for Instance {
    fn place(&self) -> String {
        self.world.backend.store.place()
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        self.travel().await;
        self.world.backend.store.read(name).await
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        self.pass(Point::Before(Effect::RecordWrite)).await;
        let record = summary.as_ref().map(|_| Record::open(&bytes).unwrap());
        self.world.backend.store.write(name, bytes, summary, expected).await?;
        record.inspect(|record| self.world.witness_record(record));
        match self.pass(Point::After(Effect::RecordWrite)).await {
            // The client's own retry meets the write that landed.
            Some(Mishap::LostReply) => Err(StoreError::Conflict),
            _ => Ok(()),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        self.world.backend.store.list(folder).await
    }
}

#[async_trait]
impl Operations for Instance {
    async fn observe(&self, call: &Call) -> Result<Observed, Fault> {
        self.travel().await;
        self.world.backend.cloud.observe(call).await
    }

    async fn write(&self, call: &Call, write: &Write) -> Result<Option<Operation>, Fault> {
        let id = specs::at(&call.locator).id.clone();
        let effect = match write {
            Write::Create => Effect::Create(id),
            Write::Update(_) | Write::Run(..) => Effect::Update(id),
            Write::Delete(_) | Write::Release(_) => Effect::Delete(id),
        };
        let mishap = self.pass(Point::Before(effect.clone())).await;
        self.world.witness_call(&effect, write).await;
        if mishap == Some(Mishap::LateCall) {
            let mut state = self.world.state();
            let due =
                self.world.now() + state.dice.part_of(self.world.backend.timing.lease * 2 / 3);
            state.last_landing = state.last_landing.max(due);
            state.witness.note_late(&effect);
            self.world
                .jobs
                .unbounded_send(Job::Land(due, Box::new(call.clone()), write.clone()))
                .unwrap();
            return Err(lost());
        }
        let operation = self.world.backend.cloud.write(call, write).await?;
        self.world.state().witness.note_accepted(&effect);
        match self.pass(Point::After(effect)).await {
            Some(Mishap::LostReply) => Err(lost()),
            _ => Ok(operation),
        }
    }

    async fn wait(&self, operation: &Operation) -> Option<Running> {
        self.travel().await;
        self.world.backend.cloud.wait(operation).await
    }

    async fn poll(&self, operation: &Operation) -> Result<Running, Fault> {
        self.travel().await;
        self.world.backend.cloud.poll(operation).await
    }
}
