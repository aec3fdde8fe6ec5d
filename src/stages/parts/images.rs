//! The images that Keelway chooses for pods that come and go, as they are named without a mirror.

use crate::catalog::NcclPlugin;

pub const PROBE: &str = "registry.k8s.io/pause:3.10";
/// For a job that names none.
pub const GPU_JOB: &str = "nvcr.io/nvidia/pytorch:25.01-py3";
pub const OTHER_JOB: &str = "python:3.12";

/// Google's receive daemon. Its versions go with the installers in `resources/kubernetes/plugin.rs`.
pub fn sidecar(plugin: NcclPlugin) -> Option<&'static str> {
    match plugin {
        NcclPlugin::Tcpx => {
            Some("us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpx/tcpgpudmarxd-dev:v2.0.12")
        }
        NcclPlugin::Tcpxo => {
            Some("us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/tcpgpudmarxd-dev:v1.0.21")
        }
        NcclPlugin::Gib | NcclPlugin::GibArm => None,
    }
}
