//! The Filestore instance behind a volume. The cluster's CSI driver makes it and names it, so it is
//! found by its labels. The driver never deletes it: Keelway does, with or without the cluster.

use async_trait::async_trait;
use google_cloud_filestore_v1::model::Instance;
use google_cloud_filestore_v1::model::instance::{State, Tier as ApiTier};
use serde::{Deserialize, Serialize};

use super::kind::{Context, Observed, Started};
use super::mark::NAME_LABEL;
use super::{Change, Health, Kind, Mark, Sighting};
use crate::cloud::{Api, Fault, FaultClass, Google, short_name};
use crate::record::{Facts, Operation, ResourceId};
use crate::spec::Tier;

pub const VOLUME_LABEL: &str = "keelway-volume";

#[derive(Clone, Serialize, Deserialize)]
pub struct Filestore {
    pub project: String,
    pub deployment: String,
    pub volume: String,
    /// The full name of an adopted one, which has no such labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FilestoreWant {
    pub network: String,
    pub tier: Tier,
}

impl Filestore {
    pub(super) async fn find(&self, google: &Google) -> Result<Option<Instance>, Fault> {
        let has = |instance: &Instance, key: &str, value: &String| {
            instance.labels.get(key) == Some(value)
        };
        let (mut token, mut unreachable, mut ours) = (String::new(), Vec::new(), Vec::new());
        loop {
            let list = google.filestore().await?.list_instances();
            let list = list.set_parent(format!("projects/{}/locations/-", self.project));
            let page = list.set_page_token(token).send().await?;
            ours.extend(page.instances.into_iter().filter(|it| {
                (has(it, NAME_LABEL, &self.deployment) && has(it, VOLUME_LABEL, &self.volume))
                    || self.instance.as_ref() == Some(&it.name)
            }));
            unreachable.extend(page.unreachable);
            token = page.next_page_token;
            if token.is_empty() {
                break;
            }
        }
        // A user's claim of the volume's class makes a later instance with the same labels.
        let first = ours
            .into_iter()
            .min_by_key(|it| it.create_time.map(|time| (time.seconds(), time.nanos())));
        if first.is_some() || unreachable.is_empty() {
            return Ok(first);
        }
        let reason = format!("Filestore cannot list {}", unreachable.join(", "));
        Err(Fault::new(FaultClass::Transient, reason))
    }
}

#[async_trait]
impl Kind for Filestore {
    const KIND: &'static str = "filestore";
    type Want = FilestoreWant;
    type Live = Instance;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.volume)
    }

    fn api(&self) -> Option<Api> {
        Some(Api::File)
    }

    async fn observe(&self, cx: &Context, _: Option<&FilestoreWant>) -> Observed<Instance> {
        Ok(self.find(cx.google()).await?.map(|live| {
            let health = match live.state {
                State::Creating => Health::Changing("Filestore is creating it".into()),
                State::Deleting => Health::Changing("Filestore is deleting it".into()),
                State::Error | State::Suspended => {
                    Health::Broken(format!("it is {}: {}", live.state, live.status_message))
                }
                _ => Health::Ready,
            };
            let sighting = Sighting {
                mark: Mark::from_cloud_labels(&live.labels),
                cloud_id: Some(live.name.clone()),
                health,
                facts: Facts::from([("instance".to_owned(), live.name.clone())]),
                ..Sighting::default()
            };
            (live, sighting)
        }))
    }

    fn diff(&self, _: &Context, want: &FilestoreWant, live: &Instance) -> Vec<Change> {
        let tier = match live.tier {
            ApiTier::Standard | ApiTier::BasicHdd => Some(Tier::BasicHdd),
            ApiTier::Premium | ApiTier::BasicSsd => Some(Tier::BasicSsd),
            ApiTier::Zonal | ApiTier::HighScaleSsd => Some(Tier::Zonal),
            ApiTier::Regional => Some(Tier::Regional),
            ApiTier::Enterprise => Some(Tier::Enterprise),
            _ => None,
        };
        let network = live.networks.first().map(|it| short_name(&it.network));
        Change::all([
            Change::replacing("tier", tier, Some(want.tier)),
            Change::replacing("network", network, Some(&want.network)),
        ])
    }

    async fn create(&self, _: &Context, _: &FilestoreWant) -> Started {
        Err(self.cannot("made except through its claim"))
    }

    async fn delete(&self, cx: &Context, live: &Instance) -> Started {
        let delete = cx.google().filestore().await?.delete_instance().set_name(&live.name);
        Ok(Some(Operation::Filestore { name: delete.send().await?.name }))
    }
}
