//! A4X's NVLink between nodes. A pod gets it by claiming a channel of its job's compute domain.

use crate::catalog::NcclPlugin;
use crate::spec::NodePool;
use crate::stages::Inputs;

/// Of NVIDIA's DRA driver, which Keelway does not install.
pub const GROUP: &str = "resource.nvidia.com";
pub const DEVICE_CLASS: &str = "compute-domain-default-channel.nvidia.com";
/// What Kueue counts such a claim as. It admits no claim that it cannot count.
pub const RESOURCE: &str = "compute-domain-channel";
/// The first release that counts claims by default.
const SINCE: (u32, u32) = (18, 0);

pub fn are_needed(inputs: &Inputs) -> bool {
    let mut fabrics = inputs.spec.node_pools.iter().filter_map(NodePool::fabric);
    fabrics.any(|fabric| fabric.nccl_plugin == NcclPlugin::GibArm)
}

pub fn are_counted(inputs: &Inputs) -> bool {
    are_needed(inputs) && inputs.has_own_kueue(SINCE)
}
