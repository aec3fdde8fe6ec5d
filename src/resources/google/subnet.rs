//! The subnet for nodes. GKE adds its own secondary ranges to it, which are left alone.

use async_trait::async_trait;
use google_cloud_compute_v1::model;
use serde::{Deserialize, Serialize};

use super::compute;
use crate::cloud::{Api, Fault, Google, OrAbsent, short_name};
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, Kind, NETWORK_ADMIN, Permissions, Reference, Started, When,
};
use crate::spec::SecondaryRange;

#[derive(Serialize, Deserialize)]
pub struct Subnet {
    pub project: String,
    pub region: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct SubnetConfig {
    pub network: String,
    pub cidr: String,
    pub secondary_ranges: Vec<SecondaryRange>,
    pub private_google_access: bool,
}

impl Subnet {
    pub fn at(link: &str) -> Option<Self> {
        let parts: Vec<&str> = link.split('/').collect();
        let [.., "projects", project, "regions", region, "subnetworks", name] = parts[..] else {
            return None;
        };
        Some(Self { project: project.into(), region: region.into(), name: name.into() })
    }

    pub fn path(&self) -> String {
        format!("projects/{}/regions/{}/subnetworks/{}", self.project, self.region, self.name)
    }

    pub async fn get(&self, google: &Google) -> Result<Option<model::Subnetwork>, Fault> {
        let get = google.subnetworks().await?.get().set_project(&self.project);
        get.set_region(&self.region).set_subnetwork(&self.name).send().await.or_absent()
    }
}

pub fn secondary_range<'a>(live: &'a model::Subnetwork, name: &str) -> Option<&'a str> {
    let range =
        live.secondary_ip_ranges.iter().find(|range| range.range_name.as_deref() == Some(name));
    range?.ip_cidr_range.as_deref()
}

impl SubnetConfig {
    fn ranges_missing_from(
        &self,
        live: &model::Subnetwork,
    ) -> Vec<model::SubnetworkSecondaryRange> {
        let missing = self
            .secondary_ranges
            .iter()
            .filter(|range| secondary_range(live, &range.name).is_none());
        let range = |SecondaryRange { name, cidr }: &SecondaryRange| {
            model::SubnetworkSecondaryRange::new().set_range_name(name).set_ip_cidr_range(cidr)
        };
        missing.map(range).collect()
    }
}

#[async_trait]
impl Kind for Subnet {
    const KIND: &'static str = "subnet";
    const PERMISSIONS: Permissions = &[
        ("compute.regionOperations", "get"),
        ("compute.subnetworks", "create delete get setPrivateIpGoogleAccess update"),
    ];
    type Config = SubnetConfig;
    type Live = model::Subnetwork;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, _: Option<&SubnetConfig>) -> Declaration {
        Declaration::of(Some(Api::Compute), Reference::network(&self.project)).checks(
            When::ToCreate,
            "compute.subnetworks.create",
            NETWORK_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&SubnetConfig>) -> Found<Self::Live> {
        Ok(self.get(cx.google()).await?.map(|live| {
            let state = compute::observed_state(live.id, live.description.as_deref());
            (live, state)
        }))
    }

    fn diff(&self, _: &Context, config: &SubnetConfig, live: &Self::Live) -> Vec<Change> {
        let network = live.network.as_deref().map(short_name);
        let access = live.private_ip_google_access.unwrap_or_default();
        let own = [
            Change::replacing("network", network, Some(&config.network)),
            Change::replacing("cidr", live.ip_cidr_range.as_ref(), Some(&config.cidr)),
            Change::in_place("privateGoogleAccess", access, config.private_google_access),
        ];
        let ranges = config.secondary_ranges.iter().map(|SecondaryRange { name, cidr }| {
            let (field, has) = (format!("secondaryRanges.{name}"), secondary_range(live, name));
            let change = if has.is_some() { Change::replacing } else { Change::harmless };
            change(&field, has, Some(cidr.as_str()))
        });
        Change::all(own.into_iter().chain(ranges))
    }

    async fn create(&self, cx: &Context, config: &SubnetConfig) -> Started {
        let body = model::Subnetwork::new()
            .set_name(&self.name)
            .set_description(cx.call.owner.description())
            .set_network(compute::network_path(&self.project, &config.network))
            .set_ip_cidr_range(&config.cidr)
            .set_secondary_ip_ranges(config.ranges_missing_from(&Default::default()))
            .set_private_ip_google_access(config.private_google_access);
        let insert = cx.google().subnetworks().await?.insert();
        compute::start!(cx, &self.project, insert.set_region(&self.region).set_body(body))
    }

    async fn update(&self, cx: &Context, config: &SubnetConfig, live: &Self::Live) -> Started {
        let missing = config.ranges_missing_from(live);
        if !missing.is_empty() {
            let body = model::Subnetwork::new()
                .set_or_clear_fingerprint(live.fingerprint.clone())
                .set_secondary_ip_ranges(live.secondary_ip_ranges.iter().cloned().chain(missing));
            let patch = cx.google().subnetworks().await?.patch();
            return compute::start!(
                cx,
                &self.project,
                patch.set_region(&self.region).set_subnetwork(&self.name).set_body(body)
            );
        }
        let body = model::SubnetworksSetPrivateIpGoogleAccessRequest::new()
            .set_private_ip_google_access(config.private_google_access);
        let set = cx.google().subnetworks().await?.set_private_ip_google_access();
        compute::start!(
            cx,
            &self.project,
            set.set_region(&self.region).set_subnetwork(&self.name).set_body(body)
        )
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        let delete = cx.google().subnetworks().await?.delete();
        compute::start!(
            cx,
            &self.project,
            delete.set_region(&self.region).set_subnetwork(&self.name)
        )
    }
}
