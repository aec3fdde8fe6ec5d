//! Chooses the address ranges that a spec leaves open. Google would choose any that is free in the
//! VPC, and so could cover a GPU network, which is another VPC that the same nodes are in.

use futures::future::try_join_all;
use futures::try_join;
use google_cloud_compute_v1::model::Address;
use google_cloud_gax::paginator::ItemPaginator;
use ipnet::IpNet;
use serde::Deserialize;

use super::compute;
use super::network::Network;
use super::subnet::Subnet;
use crate::cloud::{Fault, FaultClass, Google};
use crate::resources::{Context, Mark};
use crate::spec::gpu_ranges::{self, overlap};

/// An auto-mode VPC keeps this for the subnets of regions to come.
const AUTO_MODE: &str = "10.128.0.0/9";
/// A static route as wide as this only says where everything else goes.
const CATCH_ALL_PREFIX: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Pods,
    AutopilotPods,
    Peering,
    /// A block from which each instance of a storage class takes a /29 or a /26.
    Filestore,
}

impl Need {
    /// For pods, what GKE would give.
    pub const fn prefix_length(self) -> u8 {
        match self {
            Self::Pods => 14,
            Self::AutopilotPods => 17,
            Self::Peering => 16,
            Self::Filestore => 20,
        }
    }

    /// Best first, and without Docker's 172.17.0.0/16. Filestore shares none with the others, since
    /// its block is chosen long before it is used.
    fn spaces(self) -> &'static [&'static str] {
        match self {
            Self::Pods | Self::AutopilotPods => {
                &["10.64.0.0/10", "10.16.0.0/12", AUTO_MODE, "172.24.0.0/13"]
            }
            Self::Peering => &["10.48.0.0/12", "10.16.0.0/12", "172.20.0.0/14"],
            Self::Filestore => &["10.32.0.0/12", "192.168.0.0/16", "172.16.0.0/16"],
        }
    }

    /// The free ranges of each space that has any.
    pub fn free(self, taken: &[IpNet]) -> Vec<Vec<IpNet>> {
        let gpus = gpu_ranges::all();
        let is_free = |range: &IpNet| !taken.iter().chain(&gpus).any(|other| overlap(range, other));
        let spaces = parse(self.spaces().iter().copied()).into_iter();
        let ranges = spaces.filter_map(|space| space.subnets(self.prefix_length()).ok());
        let free = ranges.map(|ranges| ranges.filter(is_free).collect::<Vec<_>>());
        free.filter(|free| !free.is_empty()).collect()
    }
}

pub fn parse<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<IpNet> {
    texts.into_iter().filter_map(|text| text.parse().ok()).collect()
}

/// What can be seen of a VPC.
#[derive(Default)]
pub struct Survey {
    pub taken: Vec<IpNet>,
    mark: Mark,
}

/// What may not be read is left out: Google still refuses a range that is taken.
fn if_readable<T: Default>(read: Result<T, impl Into<Fault>>) -> Result<T, Fault> {
    match read.map_err(Into::into) {
        Err(Fault { class: FaultClass::Denied | FaultClass::NotFound, .. }) => Ok(T::default()),
        read => read,
    }
}

pub async fn survey(google: &Google, network: &Network) -> Result<Survey, Fault> {
    let (mut survey, routed, allocated) = try_join!(
        subnet_ranges(google, network),
        async { if_readable(routed_ranges(google, network).await) },
        async { if_readable(allocated_ranges(google, network).await) },
    )?;
    survey.taken.extend(routed.into_iter().chain(allocated));
    Ok(survey)
}

async fn subnet_ranges(google: &Google, network: &Network) -> Result<Survey, Fault> {
    let live = if_readable(network.get(google).await)?.unwrap_or_default();
    let subnets = live.subnetworks.iter().filter_map(|link| Subnet::at(link));
    let reads = subnets.map(|subnet| async move { if_readable(subnet.get(google).await) });
    let subnets = try_join_all(reads).await?;
    let ranges = subnets.iter().flatten().flat_map(|subnet| {
        let secondary = subnet.secondary_ip_ranges.iter().map(|range| &range.ip_cidr_range);
        secondary.chain([&subnet.ip_cidr_range]).filter_map(Option::as_deref)
    });
    let kept = (live.auto_create_subnetworks == Some(true)).then_some(AUTO_MODE);
    let mark = compute::observed_state(live.id, live.description.as_deref()).mark;
    Ok(Survey { taken: parse(ranges.chain(kept)), mark })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Route {
    network: String,
    dest_range: String,
}

/// Those of peers, Filestore among them, and of static routes.
async fn routed_ranges(google: &Google, network: &Network) -> Result<Vec<IpNet>, Fault> {
    let filter = format!("network eq .*/{}", network.name);
    let pages: Vec<Vec<Route>> =
        compute::pages(google, &network.project, "global/routes", &[("filter", &filter)]).await?;
    let routes = pages.iter().flatten().filter(|route| network.is_at(&route.network));
    let mut ranges = parse(routes.map(|route| route.dest_range.as_str()));
    ranges.retain(|range| range.prefix_len() > CATCH_ALL_PREFIX);
    Ok(ranges)
}

/// Those set aside for Google's services, which have no route until they are used.
async fn allocated_ranges(google: &Google, network: &Network) -> Result<Vec<IpNet>, Fault> {
    let mut addresses = google.addresses().await?.list().set_project(&network.project).by_item();
    let mut ranges = Vec::new();
    while let Some(live) = addresses.next().await.transpose()? {
        if live.network.as_deref().is_some_and(|link| network.is_at(link)) {
            ranges.extend(range_of(&live));
        }
    }
    Ok(ranges)
}

/// For a create call. `planned` is a range that the spec names and that may not exist yet.
pub async fn choose(
    cx: &Context,
    network: &Network,
    need: Need,
    planned: Option<&str>,
) -> Result<IpNet, Fault> {
    let Survey { mut taken, mark } = survey(cx.google(), network).await?;
    taken.extend(parse(planned));
    let spaces = need.free(&taken);
    // It was made and deleted already, so what looked best may be taken by something unseen.
    let is_second_try = cx.call.accepted >= 2;
    let free =
        if is_second_try { spaces.concat() } else { spaces.into_iter().next().unwrap_or_default() };
    // Deployments that choose in one VPC at the same time should not all want the same.
    let is_alone = mark.is_of(&cx.call.owner) && !is_second_try;
    let draw = if is_alone { 0 } else { usize::from(cx.call.token.as_bytes()[0]) };
    draw.checked_rem(free.len()).and_then(|index| free.get(index).copied()).ok_or_else(|| {
        let reason = format!(
            "network {} has no free /{} that is clear of the GPU networks",
            network.name,
            need.prefix_length()
        );
        let remedy = match need {
            Need::Pods | Need::AutopilotPods => {
                "name a secondary range of the subnet in cluster.podRange"
            }
            Need::Peering | Need::Filestore => "give the subnet smaller ranges",
        };
        Fault::new(FaultClass::Invalid, reason).with_remedy(remedy)
    })
}

/// A single address is a range too.
pub fn range_of(live: &Address) -> Option<IpNet> {
    format!("{}/{}", live.address.as_ref()?, live.prefix_length.unwrap_or(32)).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filestores_block_can_overlap_nothing_else_that_is_chosen() {
        let others = [Need::Pods, Need::AutopilotPods, Need::Peering];
        let others = others.map(|need| need.free(&[]).concat()).concat();
        let blocks = Need::Filestore.free(&[]).concat();
        assert_eq!(Need::Filestore.free(&others).concat(), blocks);
        let docker = parse(["172.17.0.0/16"]);
        assert!(others.iter().chain(&blocks).all(|range| !overlap(range, &docker[0])));
    }

    #[test]
    fn a_full_space_gives_way_to_the_next_but_not_to_a_gpu_network() {
        let free = Need::Pods.free(&parse(["10.64.0.0/10"]));
        assert_eq!(free[0][0].to_string(), "10.20.0.0/14");
        assert!(Need::Pods.free(&parse(["10.0.0.0/8", "172.16.0.0/12"])).is_empty());
    }
}
