//! The Filestore instance behind a volume. Keelway makes it while the cluster is being made, or
//! else the cluster's CSI driver does and names it, so it is found by its labels. Only Keelway
//! deletes it, with or without the cluster.

use std::time::Duration;

use async_trait::async_trait;
use google_cloud_filestore_v1::model::instance::{State, Tier as ApiTier};
use google_cloud_filestore_v1::model::network_config::{AddressMode, ConnectMode};
use google_cloud_filestore_v1::model::{FileShareConfig, Instance, NetworkConfig};
use google_cloud_gax::paginator::Paginator;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::key_access::Agent;
use crate::cloud::{Api, Fault, FaultClass, Google, short_name};
use crate::ids::digest;
use crate::record::{Meter, ResourceId, Usage};
use crate::resources::kind::standard;
use crate::resources::mark::NAME_LABEL;
use crate::resources::{
    Change, Context, Declaration, Found, Health, Kind, Mark, ObservedState, Output, Permissions,
    Purpose, Reach, Started, VolumeSource, When,
};
use crate::spec::gpu_ranges::overlap;
use crate::spec::{KeyName, Labels, Quantity, Tier};

pub const CSI_DRIVER: &str = "filestore.csi.storage.gke.io";
pub const AGENT: Agent = Agent::new(Api::File, "cloud-filer");
const EDITOR: &str = "roles/file.editor";
pub const VOLUME_LABEL: &str = "keelway-volume";
/// The driver says in these which claim it made an instance for.
pub const CLAIM_LABEL: &str = "kubernetes_io_created-for_pvc_name";
pub const CLAIM_NAMESPACE_LABEL: &str = "kubernetes_io_created-for_pvc_namespace";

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
pub struct FilestoreConfig {
    pub network: String,
    pub tier: Tier,
    pub size: Quantity,
    pub key: Option<KeyName>,
    /// None for one that the driver makes.
    pub creation: Option<Creation>,
    /// For the price alone, like `gib`.
    #[serde(skip)]
    pub region: String,
    #[serde(skip)]
    pub gib: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Creation {
    /// A zone or a region, as its tier needs.
    pub location: String,
    pub gib: u64,
    pub labels: Labels,
    /// The full name of a Shared VPC, which it reaches through the host's own peering.
    pub shared_network: Option<String>,
    /// Where its addresses come from. Without one, Google chooses.
    pub block: Option<IpNet>,
    /// Among the volumes, which may be made at the same moment.
    pub position: usize,
}

/// A project's instances.
#[derive(Default)]
pub struct Instances {
    pub reachable: Vec<Instance>,
    /// The locations that did not answer.
    unreachable: Vec<String>,
}

impl Instances {
    pub async fn list(google: &Google, project: &str) -> Result<Self, Fault> {
        let list = google.filestore().await?.list_instances();
        let mut pages = list.set_parent(format!("projects/{project}/locations/-")).by_page();
        let mut all = Self::default();
        while let Some(page) = pages.next().await.transpose()? {
            all.reachable.extend(page.instances);
            all.unreachable.extend(page.unreachable);
        }
        Ok(all)
    }

    /// The oldest that `is_it`. It is absent only if every location has answered.
    fn first(&self, is_it: impl Fn(&Instance) -> bool) -> Result<Option<&Instance>, Fault> {
        let age = |live: &&Instance| live.create_time.map(|time| (time.seconds(), time.nanos()));
        let first = self.reachable.iter().filter(|live| is_it(live)).min_by_key(age);
        if first.is_some() || self.unreachable.is_empty() {
            return Ok(first);
        }
        let reason = format!("Filestore cannot list {}", self.unreachable.join(", "));
        Err(Fault::new(FaultClass::Transient, reason))
    }

    pub fn named(&self, location: &str, name: &str) -> Result<Option<&Instance>, Fault> {
        let end = format!("/locations/{location}/instances/{name}");
        self.first(|live| live.name.ends_with(&end))
    }

    /// Whether it is behind a volume of some deployment's spec.
    pub fn is_a_volumes(&self, live: &Instance) -> bool {
        let Some(volume) = volume_of(live) else { return false };
        let first = self.first(|other| volume_of(other) == Some(volume));
        first.is_ok_and(|first| first.is_some_and(|first| first.name == live.name))
    }
}

/// The deployment and the volume that it may be behind. A user's claim of the volume's class makes
/// an instance with the same labels, but for a claim of another name, or later.
fn volume_of(live: &Instance) -> Option<(&str, &str)> {
    let (deployment, volume) = (live.labels.get(NAME_LABEL)?, live.labels.get(VOLUME_LABEL)?);
    live.labels
        .get(CLAIM_LABEL)
        .is_none_or(|claim| claim == volume)
        .then_some((deployment.as_str(), volume.as_str()))
}

pub fn health(live: &Instance) -> Health {
    match live.state {
        State::Creating => Health::Changing("Filestore is creating it".into()),
        State::Deleting => Health::Changing("Filestore is deleting it".into()),
        State::Error | State::Suspended => {
            Health::Broken(format!("it is {}: {}", live.state, live.status_message))
        }
        _ => Health::Ready,
    }
}

pub fn source(live: &Instance) -> VolumeSource {
    let (network, share) = (live.networks.first(), live.file_shares.first());
    let address = network.and_then(|network| network.ip_addresses.first());
    let parts = Vec::from_iter(live.name.split('/'));
    let (Some(network), Some(Ok(address)), Some(share), [.., location, _, name]) =
        (network, address.map(|address| address.parse()), share, &parts[..])
    else {
        return VolumeSource::default();
    };
    VolumeSource {
        driver: CSI_DRIVER,
        handle: format!("modeInstance/{location}/{name}/{}", share.name),
        attributes: [("ip".into(), format!("{address}")), ("volume".into(), share.name.clone())]
            .into(),
        gib: share.capacity_gb,
        reach: Reach::Network { name: short_name(&network.network).to_owned(), address },
        ..VolumeSource::default()
    }
}

pub fn tier(live: &Instance) -> Option<Tier> {
    match live.tier {
        ApiTier::Standard | ApiTier::BasicHdd => Some(Tier::BasicHdd),
        ApiTier::Premium | ApiTier::BasicSsd => Some(Tier::BasicSsd),
        ApiTier::Zonal | ApiTier::HighScaleSsd => Some(Tier::Zonal),
        ApiTier::Regional => Some(Tier::Regional),
        ApiTier::Enterprise => Some(Tier::Enterprise),
        _ => None,
    }
}

/// Its data has been given up, and its snapshots are part of that. Backups are not, and stay.
pub async fn delete(google: &Google, live: &Instance) -> Started {
    let delete = google.filestore().await?.delete_instance().set_name(&live.name).set_force(true);
    standard(delete.send().await?, Api::File)
}

impl Filestore {
    /// Its full name.
    pub const INSTANCE: Output<Self, String> = Output::named("instance");

    /// The digest tells `a-b` with `c` from `a` with `b-c`.
    pub fn instance_id(&self) -> String {
        let Self { deployment, volume, .. } = self;
        format!(
            "{:.54}-{:.8}",
            format!("{deployment}-{volume}"),
            digest(format!("{deployment}/{volume}"))
        )
    }

    fn new_instance(
        &self,
        cx: &Context,
        config: &FilestoreConfig,
        creation: &Creation,
        range: Option<IpNet>,
    ) -> Instance {
        let tier = match config.tier {
            Tier::BasicHdd => ApiTier::BasicHdd,
            Tier::BasicSsd => ApiTier::BasicSsd,
            Tier::Zonal => ApiTier::Zonal,
            Tier::Regional => ApiTier::Regional,
            Tier::Enterprise => ApiTier::Enterprise,
        };
        let network = NetworkConfig::new().set_modes([AddressMode::ModeIpv4]);
        let network = match &creation.shared_network {
            Some(path) => {
                network.set_network(path).set_connect_mode(ConnectMode::PrivateServiceAccess)
            }
            None => network
                .set_network(&config.network)
                .set_connect_mode(ConnectMode::DirectPeering)
                .set_reserved_ip_range(range.map(|range| range.to_string()).unwrap_or_default()),
        };
        // The name that the driver gives a share.
        let share = FileShareConfig::new().set_name("vol1");
        let share = share.set_capacity_gb(i64::try_from(creation.gib).unwrap_or(i64::MAX));
        let mut labels = cx.call.owner.labels(&creation.labels);
        labels.insert(VOLUME_LABEL.to_owned(), self.volume.clone());
        Instance::new()
            .set_tier(tier)
            .set_kms_key_name(config.key.as_deref().unwrap_or_default())
            .set_networks([network])
            .set_file_shares([share])
            .set_labels(labels)
    }

    /// One of its block that no other instance has. Each volume begins its search in another place.
    async fn free_range(
        &self,
        google: &Google,
        config: &FilestoreConfig,
        creation: &Creation,
    ) -> Result<Option<IpNet>, Fault> {
        let Some(block) = creation.block else { return Ok(None) };
        let all = Instances::list(google, &self.project).await?.reachable;
        let others = all.iter().filter(|other| short_name(&other.name) != self.instance_id());
        let attached = others
            .flat_map(|other| &other.networks)
            .filter(|at| short_name(&at.network) == config.network);
        let taken =
            Vec::from_iter(attached.filter_map(|at| at.reserved_ip_range.parse::<IpNet>().ok()));
        let length = if matches!(config.tier, Tier::BasicHdd | Tier::BasicSsd) { 29 } else { 26 };
        let ranges = block.subnets(length).into_iter().flatten();
        let mut ranges = ranges.clone().skip(creation.position << (length - 26)).chain(ranges);
        Ok(ranges.find(|range| !taken.iter().any(|other| overlap(range, other))))
    }

    pub async fn find(&self, google: &Google) -> Result<Option<Instance>, Fault> {
        let is_it = |live: &Instance| {
            volume_of(live) == Some((self.deployment.as_str(), self.volume.as_str()))
                || self.instance.as_ref() == Some(&live.name)
        };
        Ok(Instances::list(google, &self.project).await?.first(is_it)?.cloned())
    }
}

#[async_trait]
impl Kind for Filestore {
    const KIND: &'static str = "filestore";
    const PERMISSIONS: Permissions =
        &[("file.instances", "create delete list"), ("file.operations", "get")];
    const LEAST_TIME: Duration = Duration::from_secs(90);
    type Config = FilestoreConfig;
    type Live = Instance;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.volume)
    }

    fn declare(&self, config: Option<&FilestoreConfig>) -> Declaration {
        let declared = Declaration::in_project(Api::File, &self.project)
            .checks(When::Perhaps, "file.instances.list", EDITOR)
            .checks(When::ToDestroy, "file.instances.delete", EDITOR);
        let Some(FilestoreConfig { size, creation, tier, region, gib, .. }) = config else {
            return declared;
        };
        let usage = Usage::one(format!("{gib} GiB"), region, Meter::Filestore(*tier), *gib);
        let declared =
            declared.bills(format!("at least {size} of Filestore, used or not"), vec![usage]);
        match creation {
            Some(_) => declared.checks(When::ToCreate, "file.instances.create", EDITOR),
            None => declared,
        }
    }

    async fn observe(&self, cx: &Context, _: Option<&FilestoreConfig>) -> Found<Instance> {
        let found = match (&cx.call.cloud_id, cx.call.purpose) {
            // Once it has gone, the oldest with its labels would be a user's.
            (Some(recorded), Purpose::Remove) => {
                let all = Instances::list(cx.google(), &self.project).await?;
                all.first(|live| live.name == *recorded)?.cloned()
            }
            _ => self.find(cx.google()).await?,
        };
        Ok(found.map(|live| {
            let mut state = ObservedState {
                mark: Mark::from_cloud_labels(&live.labels),
                cloud_id: Some(live.name.clone()),
                health: health(&live),
                ..ObservedState::default()
            };
            Self::INSTANCE.set(&mut state, Some(live.name.clone()));
            let state = state.serving(source(&live));
            (live, state)
        }))
    }

    fn diff(&self, _: &Context, config: &FilestoreConfig, live: &Instance) -> Vec<Change> {
        let network = live.networks.first().map(|network| short_name(&network.network));
        Change::all([
            Change::replacing("tier", tier(live), Some(config.tier)),
            Change::replacing("network", network, Some(&config.network)),
            config
                .key
                .as_deref()
                .and_then(|key| Change::replacing("key", &*live.kms_key_name, key)),
        ])
    }

    async fn create(&self, cx: &Context, config: &FilestoreConfig) -> Started {
        let Some(creation) = &config.creation else {
            return Err(self.cannot("made except through its claim"));
        };
        let range = self.free_range(cx.google(), config, creation).await?;
        let create = cx.google().filestore().await?.create_instance();
        let create = create
            .set_parent(format!("projects/{}/locations/{}", self.project, creation.location))
            .set_instance_id(self.instance_id())
            .set_instance(self.new_instance(cx, config, creation, range));
        let error = match create.send().await {
            Ok(operation) => return standard(operation, Api::File),
            Err(error) => error,
        };
        let fault = Fault::from(&error);
        // Filestore answers so when its quota is spent, which no retry would mend.
        if error.http_status_code() == Some(429) {
            return Err(fault.unless_rate_limited(FaultClass::Quota));
        }
        // Another instance may have taken that range in the meantime.
        let is_taken = fault.class == FaultClass::Invalid
            && self.free_range(cx.google(), config, creation).await.is_ok_and(|now| now != range);
        Err(if is_taken { Fault::new(FaultClass::Conflict, fault.reason) } else { fault })
    }

    async fn delete(&self, cx: &Context, live: &Instance) -> Started {
        delete(cx.google(), live).await
    }
}
