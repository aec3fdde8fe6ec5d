//! `move` and `recover`, killed before and after each write, and then run again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use bytes::Bytes;

use super::memory::Memory;
use super::seams::Instance;
use super::specs::{self, Variant, key};
use super::world::World;
use crate::engine::Engine;
use crate::record::{Phase, Record, Uid};
use crate::store::{Generation, Listed, Object, Records, Store, StoreError, Stored, Transfer};

const NEVER: usize = usize::MAX;

/// A store as one process sees it, which dies once it has passed that many points.
struct Mortal {
    place: &'static str,
    store: Arc<Memory>,
    points: Arc<AtomicUsize>,
}

impl Mortal {
    fn pass(&self, cost: usize) -> Result<(), StoreError> {
        let left = self.points.load(Ordering::Relaxed).saturating_sub(cost);
        self.points.store(left, Ordering::Relaxed);
        let killed = || StoreError::Unavailable { place: self.place(), reason: "killed".into() };
        (left > 0).then_some(()).ok_or_else(killed)
    }
}

#[async_trait]
impl Store for Mortal {
    fn place(&self) -> String {
        self.place.into()
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        self.pass(0)?;
        self.store.read(name).await
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        self.pass(1)?;
        self.store.write(name, bytes, summary, expected).await?;
        self.pass(1)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        self.pass(0)?;
        self.store.list(folder).await
    }
}

fn seen_by_one_process<const N: usize>(stores: &[Arc<Memory>; N], points: usize) -> [Records; N] {
    let points = Arc::new(AtomicUsize::new(points));
    std::array::from_fn(|index| {
        let (place, store) = (["a", "b", "c"][index], stores[index].clone());
        Records::new(Arc::new(Mortal { place, store, points: points.clone() }))
    })
}

/// With three revisions, of which the first is archived.
fn deployed() -> Arc<Memory> {
    let memory = Memory::new();
    memory.run(0, async |world| {
        for variant in [Variant::Whole, Variant::Resized, Variant::Whole] {
            world.submit(variant.deploy()).await.unwrap();
            world.assert_becomes(variant).await;
        }
    });
    memory
}

async fn transfer(from: &Records, to: &Records) -> Result<(), StoreError> {
    let transfer = Transfer { key: &key(), from, to };
    if !transfer.finish().await? {
        let Stored { record, generation } = from.load(&key()).await?.unwrap();
        transfer.begin(record, generation, format!("{}{}", from.place(), to.place())).await?;
        assert!(transfer.finish().await?);
    }
    Ok(())
}

/// The places at which an engine could load it.
async fn holders(all: &[Records]) -> String {
    let mut places = String::new();
    for records in all {
        if matches!(records.get(&key()).await, Ok(Some(_))) {
            places += &records.place();
        }
    }
    places
}

#[test]
fn a_move_leaves_at_most_one_driver_wherever_it_is_killed() {
    let start = deployed();
    futures::executor::block_on(async {
        let mut states = Vec::new();
        for point in 1.. {
            let stores = [start.copy(), Memory::new(), Memory::new()];
            let ([a, b, _], all) =
                (seen_by_one_process(&stores, point), seen_by_one_process(&stores, NEVER));
            let before = all[0].get(&key()).await.unwrap().unwrap();
            let history = all[0].history(&before, usize::MAX).await.unwrap();
            let has_ended = transfer(&a, &b).await.is_ok();
            let state = holders(&all).await;
            // Once it has arrived it may move on, and a repeat must not bring it back.
            let last = if state == "b" { 2 } else { 1 };
            if last == 2 {
                transfer(&all[1], &all[2]).await.unwrap();
            }
            transfer(&all[0], &all[1]).await.unwrap();
            assert_eq!(holders(&all).await, all[last].place(), "killed at {point}");
            let after = all[last].get(&key()).await.unwrap().unwrap();
            assert_eq!(all[last].history(&after, usize::MAX).await.unwrap(), history);
            assert_eq!(Record { place: before.place.clone(), moves: Vec::new(), ..after }, before);
            transfer(&all[last], &all[0]).await.unwrap();
            assert_eq!(holders(&all).await, "a", "it can come back");
            states.push(state);
            if has_ended {
                break;
            }
        }
        println!("move: {} crashes", states.len() - 1);
        states.dedup();
        assert_eq!(states, ["a", "", "b"]);
    });
}

#[test]
fn a_move_to_a_name_that_was_taken_meanwhile_is_undone() {
    let stores = [deployed(), Memory::new()];
    futures::executor::block_on(async {
        let [from, to] = &seen_by_one_process(&stores, NEVER);
        let Stored { record, generation } = from.load(&key()).await.unwrap().unwrap();
        let transfer = Transfer { key: &key(), from, to };
        transfer.begin(record.clone(), generation, "id".into()).await.unwrap();
        let namesake = Record { uid: Uid("0".repeat(16)), ..record.clone() };
        to.save(&namesake, None).await.unwrap();
        assert!(transfer.finish().await.unwrap_err().to_string().contains("nothing was moved"));
        assert_eq!(from.get(&key()).await.unwrap().unwrap().inventory, record.inventory);
        assert_eq!(to.get(&key()).await.unwrap().unwrap(), namesake);
    });
}

async fn recover(world: &Arc<World>, records: Records) -> Option<()> {
    let engine = Engine { records, ..Arc::into_inner(Instance::start(world).1).unwrap() };
    let vacancy = engine.records.vacancy(&key()).await.ok()?;
    let request = world.request("recover", Variant::Whole.deploy());
    let record = engine.recover(&request, 9).await.ok()?.record;
    engine.records.fill(vacancy, &record).await.ok().map(drop)
}

#[test]
fn a_recovery_loses_nothing_wherever_it_is_killed() {
    let (start, name) = (deployed(), format!("deployments/{}.json", key()));
    for point in 1.. {
        let stores = [start.copy()];
        let has_ended = stores[0].run(1, async |world| {
            let (lost, store) = (world.record().await, &stores[0]);
            let over = store.read(&name).await.unwrap().map(|it| it.generation);
            store.write(&name, "{\"format\": 2, \"ui".into(), None, over).await.unwrap();
            let ([mortal], [records]) =
                (seen_by_one_process(&stores, point), seen_by_one_process(&stores, NEVER));
            let has_ended = recover(world, mortal).await.is_some();
            recover(world, records.clone()).await;

            let found = records.get(&key()).await.unwrap().unwrap();
            let owned = |record: &Record| {
                Vec::from_iter(record.inventory.iter().map(|(id, it)| (id.clone(), it.class)))
            };
            assert_eq!(
                (&found.uid, found.phase, owned(&found)),
                (&lost.uid, Phase::Ready, owned(&lost))
            );
            assert_eq!(store.list("damaged").await.unwrap().len(), 1);
            world.submit(specs::destroy(true)).await.unwrap();
            assert_eq!(world.assert_is_destroyed().await.kept().count(), 0);
            has_ended
        });
        if has_ended {
            return assert_eq!(point, 5, "it makes two writes");
        }
    }
}
