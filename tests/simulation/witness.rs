//! What must always hold, checked at each cloud write and at the end of each revision.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::agreement::Agreement;
use super::seams::Effect;
use super::specs::{self, Variant};
use super::world::World;
use crate::cloud::{FaultClass, Route};
use crate::record::{Intent, Phase, Record, ResourceId, Retention};
use crate::resources::{Call, Desired, Mark, Purpose, Write};
use crate::stages::{Inputs, graph};
use crate::store::Generation;

/// In polls.
const PATIENCE: u32 = 2000;

#[derive(Default)]
pub struct Witness {
    pub agreement: Agreement,
    /// The cloud accepted its creation, and nothing has asked for its deletion since.
    made: BTreeSet<ResourceId>,
    /// A late call is on its way, so neither a second create nor a 404 is the engine's fault.
    unsure: BTreeSet<ResourceId>,
    latest: Option<(Generation, Arc<Record>)>,
}

impl Witness {
    pub fn note_accepted(&mut self, effect: &Effect) {
        if let Effect::Create(id) = effect {
            self.made.insert(id.clone());
        }
    }

    pub fn note_late(&mut self, effect: &Effect) {
        if let Effect::Delete(id) = effect {
            self.unsure.insert(id.clone());
        }
    }
}

fn look_at(desired: &Desired) -> Call {
    Call {
        locator: desired.locator.clone(),
        config: None,
        cloud_id: None,
        left_alone: BTreeSet::new(),
        spared: Vec::new(),
        purpose: Purpose::Remove,
        may_stop_jobs: false,
        forces: false,
        accepted: 0,
        repairs: false,
        owner: specs::stranger(),
        route: Route::of(&Variant::Whole.spec().cluster),
        token: uuid::Uuid::nil(),
    }
}

impl World {
    pub async fn place_foreign_buckets(&self) {
        for id in specs::foreign() {
            let config = json!({"project": "acme-ml", "location": "us-central1", "labels": {}});
            let call = Call { config: Some(config), ..look_at(&specs::catalogue()[&id]) };
            if self.backend.cloud.observe(&call).await.unwrap().resource().is_none() {
                self.backend.cloud.write(&call, &Write::Create).await.unwrap();
            }
        }
    }

    pub async fn record(&self) -> Arc<Record> {
        let name = format!("deployments/{}.json", specs::key());
        let object = self.backend.store.read(&name).await.unwrap().unwrap();
        let latest = &mut self.state().witness.latest;
        latest.take_if(|(generation, _)| *generation != object.generation);
        latest
            .get_or_insert_with(|| {
                (object.generation, Arc::new(serde_json::from_slice(&object.bytes).unwrap()))
            })
            .1
            .clone()
    }

    pub async fn witness_call(&self, effect: &Effect, write: &Write) {
        let (Effect::Create(id) | Effect::Update(id) | Effect::Delete(id)) = effect else { return };
        let record = self.record().await;
        assert!(!specs::foreign().contains(id), "{effect:?} touches what is foreign");
        assert!(record.inventory.contains_key(id), "{effect:?} is not in the record");
        self.witness_consent(&record, effect, write);
        let witness = &mut self.state().witness;
        match effect {
            // A new account cannot be seen at first.
            Effect::Create(_) if specs::catalogue()[id].locator.kind != "account" => {
                assert!(
                    !witness.made.contains(id) || witness.unsure.contains(id),
                    "{id} is created twice"
                );
            }
            Effect::Delete(_) => {
                let is_wanted = !record.is_destroy()
                    && graph(&Inputs::of(&record)).iter().any(|it| it.id == *id);
                // The GPU pool meets a stockout before it first works.
                let retreats =
                    *id == ResourceId::new("pool", "l4") && !record.inventory[id].was_ready;
                assert!(
                    !is_wanted || retreats || record.replacing.contains(id),
                    "{id} is deleted, and still wanted"
                );
                let is_data = specs::catalogue()[id].meta.retention == Retention::Keep
                    && !(id.to_string().starts_with("bucket/")
                        && witness.agreement.gives_up_bucket());
                assert!(
                    !is_data
                        || matches!(record.intent(), Intent::Destroy { delete_data: true, .. }),
                    "{id} is deleted with its data"
                );
                witness.made.retain(|it| {
                    it != id && specs::catalogue()[it].meta.edges.container() != Some(id)
                });
            }
            _ => {}
        }
    }

    pub async fn until(&self, is_over: impl Fn(&Record) -> bool) -> Arc<Record> {
        for _ in 0..PATIENCE {
            let record = self.record().await;
            if is_over(&record) {
                return record;
            }
            self.sleep_polls(1).await;
        }
        panic!("it does not finish: {:#}", json!(self.record().await.status()));
    }

    /// Once every late call has landed.
    pub async fn ended(&self) -> Arc<Record> {
        let record = self.until(|it| !it.phase.is_in_flight()).await;
        let landed = self.state().last_landing + self.backend.timing.poll;
        self.backend.clock.sleep_until(landed).await;
        record
    }

    pub async fn assert_becomes(self: &Arc<Self>, variant: Variant) {
        let record = self.ended().await;
        let failures: Vec<String> =
            record.failures().map(|(stage, it)| format!("{stage} {it}")).collect();
        assert_eq!(record.spec(), variant.spec());
        if variant == Variant::Clashing {
            assert!(
                matches!(&failures[..], [only] if only.contains("belongs to deployment stranger")),
                "{failures:?}"
            );
            return;
        }
        assert_eq!(record.phase, Phase::Ready, "{failures:?}");
        let plan = self.any_instance().1.plan_of(&record, None).await.unwrap();
        assert!(plan.items.is_empty() && plan.problems.is_empty(), "ready, but {plan:#?}");
        let strays: Vec<_> = self
            .existing()
            .await
            .into_iter()
            .filter(|id| !record.inventory.contains_key(id))
            .collect();
        assert!(strays.is_empty(), "{strays:?} are in no record");
    }

    /// Exactly what the receipt calls kept is still there.
    pub async fn assert_is_destroyed(&self) -> Arc<Record> {
        let record = self.ended().await;
        assert_eq!(record.phase, Phase::Destroyed, "{:?}", record.failures().collect::<Vec<_>>());
        let receipt = record.destroy_receipt().unwrap();
        assert_eq!(
            self.existing().await.iter().collect::<Vec<_>>(),
            receipt.kept,
            "what exists is not what the receipt says"
        );
        assert!(receipt.remaining.is_empty());
        record
    }

    /// But for what is always left, and the foreign buckets, which must be as they were.
    async fn existing(&self) -> Vec<ResourceId> {
        let mut found = Vec::new();
        for desired in specs::catalogue()
            .values()
            .filter(|it| !it.meta.hidden && it.meta.retention != Retention::Leave)
        {
            let mut seen = self.backend.cloud.observe(&look_at(desired)).await;
            if seen.is_err() {
                // The first try may have used a connection to a cluster that is gone.
                seen = self.backend.cloud.observe(&look_at(desired)).await;
            }
            let seen = match seen {
                Err(fault) if matches!(fault.class, FaultClass::ApiDisabled { .. }) => None,
                seen => seen.unwrap().resource().map(|seen| seen.state.mark.clone()),
            };
            if specs::foreign().contains(&desired.id) {
                assert!(matches!(seen, Some(Mark::Deployment { name, .. }) if name == "stranger"));
            } else if seen.is_some() {
                found.push(desired.id.clone());
            }
        }
        found
    }
}
