//! A Managed Lustre instance.

use std::time::Duration;

use async_trait::async_trait;
use google_cloud_gax::paginator::Paginator;
use google_cloud_lustre_v1::model::{Instance, instance::State};
use google_cloud_wkt::FieldMask;
use serde::{Deserialize, Serialize};

use super::key_access::Agent;
use crate::cloud::{Api, Fault, FaultClass, OrAbsent, short_name};
use crate::ids::digest;
use crate::record::{Meter, ResourceId, Usage};
use crate::resources::kind::standard;
use crate::resources::mark::{own_labels, with_googles_labels};
use crate::resources::{
    Change, Context, Declaration, Found, Health, Kind, Mark, ObservedState, Permissions, Reach,
    Started, VolumeSource, When,
};
use crate::spec::{KeyName, Labels, region_of};

pub const AGENT: Agent = Agent::new(Api::Lustre, "gcp-sa-lustre");
const CSI_DRIVER: &str = "lustre.csi.storage.gke.io";

#[derive(Serialize, Deserialize)]
pub struct Lustre {
    pub project: String,
    pub name: String,
    /// What its id is made of.
    pub volume: String,
    /// Of an existing one. Ours is found wherever it is, since an edit must not move the data.
    pub zone: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct LustreConfig {
    /// Used only at creation. The region, in a plan that could not choose a zone.
    pub zone: String,
    /// A full name.
    pub network: String,
    pub gib: u64,
    pub throughput: u16,
    pub key: Option<KeyName>,
    pub labels: Labels,
}

impl LustreConfig {
    fn capacity(&self) -> i64 {
        self.gib.try_into().unwrap_or(i64::MAX)
    }
}

impl Lustre {
    async fn find(&self, cx: &Context) -> Result<Option<Instance>, Fault> {
        let (client, Self { project, name, .. }) = (cx.google().lustre().await?, self);
        if let Some(zone) = &self.zone {
            let path = format!("projects/{project}/locations/{zone}/instances/{name}");
            return client.get_instance().set_name(path).send().await.or_absent();
        }
        let list = client.list_instances().set_parent(format!("projects/{project}/locations/-"));
        let (mut pages, mut silent) = (list.by_page(), Vec::new());
        while let Some(page) = pages.next().await.transpose()? {
            silent.extend(page.unreachable);
            if let Some(live) =
                page.instances.into_iter().find(|live| short_name(&live.name) == name)
            {
                return Ok(Some(live));
            }
        }
        let unlisted = || {
            Fault::new(FaultClass::Transient, format!("Lustre cannot list {}", silent.join(", ")))
        };
        if silent.is_empty() { Ok(None) } else { Err(unlisted()) }
    }

    fn source(&self, live: &Instance) -> VolumeSource {
        let address = live.mount_point.split('@').next().and_then(|address| address.parse().ok());
        let Some((address, zone)) = address.zip(live.name.split('/').nth(3)) else {
            return VolumeSource::default();
        };
        #[allow(deprecated)]
        let objection = live.gke_support_enabled.then(|| {
            let reason =
                "it listens on Lustre's old port, which GKE's driver uses only for a whole cluster";
            (reason.to_owned(), "copy its data to a new instance".to_owned())
        });
        VolumeSource {
            driver: CSI_DRIVER,
            handle: format!("{}/{zone}/{}", self.project, self.name),
            attributes: [
                ("ip".into(), format!("{address}")),
                ("filesystem".into(), live.filesystem.clone()),
            ]
            .into(),
            gib: live.capacity_gib,
            reach: Reach::Network { name: short_name(&live.network).to_owned(), address },
            unique_name: Some(format!("the file system {}", live.filesystem)),
            objection,
        }
    }
}

#[async_trait]
impl Kind for Lustre {
    const KIND: &'static str = "lustre";
    const PERMISSIONS: Permissions =
        &[("lustre.instances", "create delete get list update"), ("lustre.operations", "get")];
    const LEAST_TIME: Duration = Duration::from_secs(120);
    type Config = LustreConfig;
    type Live = Instance;

    /// An existing one's is apart, so that data which was kept under the volume's name stays recorded.
    fn id(&self) -> ResourceId {
        let existing = self.zone.as_ref().map(|zone| format!("{zone}/{}", self.name));
        ResourceId::new(Self::KIND, existing.as_ref().unwrap_or(&self.volume))
    }

    fn declare(&self, config: Option<&LustreConfig>) -> Declaration {
        let declared = Declaration::in_project(Api::Lustre, &self.project);
        let Some(LustreConfig { zone, gib, throughput, .. }) = config else { return declared };
        let sku = format!("Managed Lustre Capacity {throughput}-Perf");
        let meter = Meter::Capacity { service: "Lustre".to_owned(), sku };
        let usage = Usage::one(format!("{gib} GiB"), region_of(zone), meter, *gib);
        declared
            .checks(When::ToCreate, "lustre.instances.create", "roles/lustre.admin")
            .bills(format!("at least {gib}Gi of Managed Lustre, used or not"), vec![usage])
    }

    async fn observe(&self, cx: &Context, _: Option<&LustreConfig>) -> Found<Instance> {
        Ok(self.find(cx).await?.map(|live| {
            let health = match live.state {
                State::Creating => Health::Changing("Google is creating it".into()),
                State::Deleting => Health::Changing("Google is deleting it".into()),
                State::Stopped | State::Suspended => {
                    Health::Broken(format!("it is {}: {}", live.state, live.state_reason))
                }
                _ => Health::Ready,
            };
            let (mark, cloud_id) =
                (Mark::from_cloud_labels(&live.labels), live.create_time.map(String::from));
            let state = ObservedState { mark, cloud_id, health, ..ObservedState::default() };
            let state = state.serving(self.source(&live));
            (live, state)
        }))
    }

    fn diff(&self, cx: &Context, config: &LustreConfig, live: &Instance) -> Vec<Change> {
        let region = live.name.split('/').nth(3).map(region_of);
        Change::all([
            Change::replacing("region", region, Some(region_of(&config.zone))),
            Change::replacing("network", short_name(&live.network), short_name(&config.network)),
            Change::replacing(
                "throughput",
                live.per_unit_storage_throughput,
                config.throughput.into(),
            ),
            config.key.as_deref().and_then(|key| Change::replacing("key", &*live.kms_key, key)),
            Change::in_place("gib", live.capacity_gib, config.capacity().max(live.capacity_gib)),
            Change::harmless(
                "labels",
                own_labels(&live.labels),
                cx.call.owner.labels(&config.labels),
            ),
        ])
    }

    async fn create(&self, cx: &Context, config: &LustreConfig) -> Started {
        let instance = Instance::new()
            .set_filesystem(format!("k{:.7}", digest(&self.name)))
            .set_capacity_gib(config.capacity())
            .set_per_unit_storage_throughput(config.throughput)
            .set_network(&config.network)
            .set_kms_key(config.key.as_deref().unwrap_or_default())
            .set_labels(cx.call.owner.labels(&config.labels));
        let create = cx.google().lustre().await?.create_instance().set_instance(instance);
        let create =
            create.set_parent(format!("projects/{}/locations/{}", self.project, config.zone));
        standard(
            create.set_instance_id(&self.name).set_request_id(cx.call.token).send().await?,
            Api::Lustre,
        )
    }

    async fn update(&self, cx: &Context, config: &LustreConfig, live: &Instance) -> Started {
        let labels = with_googles_labels(cx.call.owner.labels(&config.labels), &live.labels);
        let grows = self
            .diff(cx, config, live)
            .iter()
            .any(|change| change.field == "gib" && cx.minds(change));
        let instance = Instance::new().set_name(&live.name);
        let (instance, path) = match grows {
            true => (instance.set_capacity_gib(config.capacity()), "capacity_gib"),
            false => (instance.set_labels(labels), "labels"),
        };
        let update = cx.google().lustre().await?.update_instance().set_instance(instance);
        standard(
            update.set_update_mask(FieldMask::default().set_paths([path])).send().await?,
            Api::Lustre,
        )
    }

    async fn delete(&self, cx: &Context, live: &Instance) -> Started {
        standard(
            cx.google().lustre().await?.delete_instance().set_name(&live.name).send().await?,
            Api::Lustre,
        )
    }
}
