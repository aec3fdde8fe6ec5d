//! What a pod needs in order to use its node's GPU network. Teams' Pod Security allows just what is here.

use serde_json::{Value, json};

use crate::catalog::NcclPlugin;
use crate::resources::kubernetes::k8s;
use crate::spec::{DRIVER_FOLDER, LIBRARY_PATH, Mirror, mirrored};
use crate::stages::parts::images;
use crate::stages::parts::pods::{self, Pod};
use crate::stages::profiles::FastNetwork;

const BIN: &str = "/home/kubernetes/bin";
const TCPX_SOCKETS: &str = "/run/tcpx";
const APERTURES: &str = "/dev/aperture_devices";
const TCPXO_IS_UP: &str = "/run/health-check";

/// Variables for the container, beside those that `entry.sh` reads from the node.
type Variables = Vec<(&'static str, &'static str)>;

const TCPX_VARIABLES: [(&str, &str); 20] = [
    ("KEELWAY_NCCL_PLUGIN", "/usr/local/nvidia/lib64/libnccl-net.so"),
    ("NCCL_SOCKET_IFNAME", "eth0"),
    ("NCCL_ALGO", "Ring,Tree"),
    ("NCCL_PROTO", "Simple"),
    ("NCCL_CROSS_NIC", "0"),
    ("NCCL_NET_GDR_LEVEL", "PIX"),
    ("NCCL_P2P_PXN_LEVEL", "0"),
    ("NCCL_BUFFSIZE", "4194304"),
    ("NCCL_NSOCKS_PERTHREAD", "4"),
    ("NCCL_SOCKET_NTHREADS", "1"),
    ("NCCL_P2P_NVL_CHUNKSIZE", "1048576"),
    ("NCCL_DYNAMIC_CHUNK_SIZE", "524288"),
    ("NCCL_P2P_NET_CHUNKSIZE", "524288"),
    ("NCCL_P2P_PCI_CHUNKSIZE", "524288"),
    ("NCCL_GPUDIRECTTCPX_SOCKET_IFNAME", "eth1,eth2,eth3,eth4"),
    ("NCCL_GPUDIRECTTCPX_CTRL_DEV", "eth0"),
    ("NCCL_GPUDIRECTTCPX_PROGRAM_FLOW_STEERING_WAIT_MICROS", "500000"),
    (
        "NCCL_GPUDIRECTTCPX_TX_BINDINGS",
        "eth1:8-21,112-125;eth2:8-21,112-125;eth3:60-73,164-177;eth4:60-73,164-177",
    ),
    (
        "NCCL_GPUDIRECTTCPX_RX_BINDINGS",
        "eth1:22-35,126-139;eth2:22-35,126-139;eth3:74-87,178-191;eth4:74-87,178-191",
    ),
    // Or the sockets' volume would have to be the job's /tmp.
    ("NCCL_GPUDIRECTTCPX_UNIX_CLIENT_PREFIX", TCPX_SOCKETS),
];

/// For people, and as NCCL's "Using network" line begins it.
pub fn names(plugin: NcclPlugin) -> (&'static str, &'static str) {
    match plugin {
        NcclPlugin::Tcpx => ("GPUDirect-TCPX", "GPUDirectTCPX"),
        NcclPlugin::Tcpxo => ("GPUDirect-TCPXO", "FasTrak"),
        NcclPlugin::Gib | NcclPlugin::GibArm => ("GPUDirect RDMA", "gIB"),
    }
}

fn host_path(name: &str, path: &str) -> k8s::Volume {
    k8s!(Volume { name, host_path: k8s!(HostPathVolumeSource { path }) })
}

pub fn connect(pod: &mut Pod, network: &FastNetwork, mirror: Option<&Mirror>) -> Variables {
    let image = images::sidecar(network.plugin).map(|image| mirrored(mirror, image));
    let interface = |name: &str, network: &str| json!({"interfaceName": name, "network": network});
    let extra = network.interfaces.iter().map(|(name, network)| interface(name, network));
    let all = Value::from_iter([interface("eth0", "default")].into_iter().chain(extra));
    pod.annotate("networking.gke.io/default-interface", "eth0");
    pod.annotate("networking.gke.io/interfaces", &all.to_string());
    match network.plugin {
        NcclPlugin::Tcpx => tcpx(pod, image),
        NcclPlugin::Tcpxo => tcpxo(pod, image),
        NcclPlugin::Gib | NcclPlugin::GibArm => {
            pod.mount(host_path("nvidia", &format!("{BIN}/nvidia")), "/usr/local/nvidia", true);
            pod.mount(host_path("gib", &format!("{BIN}/gib")), "/usr/local/gib", true);
            vec![
                ("KEELWAY_LIBRARIES", "/usr/local/gib/lib64:/usr/local/nvidia/lib64"),
                ("KEELWAY_NCCL_SETTINGS", "/usr/local/gib/scripts/set_nccl_env.sh"),
            ]
        }
    }
}

fn tcpx(pod: &mut Pod, image: Option<String>) -> Variables {
    let mut sidecar = daemon(pod, "tcpx", image, &[], &["NET_ADMIN"]);
    let flags = format!(
        "--gpu_nic_preset a3vm --gpu_shmem_type fd --uds_path {TCPX_SOCKETS} --setup_param"
    );
    let command = ["/tcpgpudmarxd/build/app/tcpgpudmarxd"].into_iter().chain(flags.split(' '));
    sidecar.command =
        Some(command.chain([r#"\"--verbose 128 2 0 \""#]).map(str::to_owned).collect());
    pod.mount_scratch("tcpx-sockets", TCPX_SOCKETS);
    sidecar
        .volume_mounts
        .get_or_insert_default()
        .push(k8s!(VolumeMount { name: "tcpx-sockets", mount_path: TCPX_SOCKETS }));
    pod.spec.init_containers = Some(vec![sidecar]);
    pod.container.security_context =
        Some(k8s!(SecurityContext { capabilities: k8s!(Capabilities { add: ["IPC_LOCK"] }) }));
    TCPX_VARIABLES.into()
}

fn tcpxo(pod: &mut Pod, image: Option<String>) -> Variables {
    let mut sidecar =
        daemon(pod, "tcpxo", image, &["dmabuf_import_helper"], &["NET_ADMIN", "NET_BIND_SERVICE"]);
    let program = "/fts/entrypoint_rxdm_container.sh";
    let start = format!("chmod 755 {program} && exec {program} --num_hops=2");
    sidecar.command = Some(["/bin/sh", "-c", &start].map(str::to_owned).into());
    sidecar.env.get_or_insert_default().extend(pods::env([("HEALTH_CHECK_LOG_FILE", TCPXO_IS_UP)]));
    // It takes about 30 s, and the job must not start before.
    sidecar.startup_probe = Some(k8s!(Probe {
        exec: k8s!(ExecAction { command: ["cat", TCPXO_IS_UP] }),
        period_seconds: 5,
        failure_threshold: 36,
    }));
    pod.spec.init_containers = Some(vec![sidecar]);
    pod.mount(host_path("aperture-devices", APERTURES), APERTURES, false);
    vec![
        ("KEELWAY_NCCL_SETTINGS", "/usr/local/nvidia/lib64/nccl-env-profile.sh"),
        ("NCCL_LIB_DIR", DRIVER_FOLDER),
        ("NCCL_FASTRAK_LLCM_DEVICE_DIRECTORY", APERTURES),
    ]
}

/// Google's receive daemon, with its volumes and devices in `pod`. As an init container that
/// restarts, it is stopped once the job's container has ended.
fn daemon(
    pod: &mut Pod,
    network: &str,
    image: Option<String>,
    devices: &[&str],
    capabilities: &[&str],
) -> k8s::Container {
    let name = format!("{network}-daemon");
    let gpus = (0..8).map(|index| format!("nvidia{index}"));
    let others = ["nvidiactl", "nvidia-uvm"].iter().chain(devices).map(ToString::to_string);
    let paths: String =
        gpus.chain(others).map(|device| format!("- path: /dev/{device}\n")).collect();
    pod.annotate(&format!("devices.gke.io/container.{name}"), &paths);
    pod.mount(host_path("libraries", &format!("{BIN}/nvidia/lib64")), DRIVER_FOLDER, true);
    pod.spec
        .volumes
        .get_or_insert_default()
        .extend([host_path("sys", "/sys"), host_path("proc-sys", "/proc/sys")]);
    let mounts =
        [("libraries", DRIVER_FOLDER), ("sys", "/hostsysfs"), ("proc-sys", "/hostprocsysfs")];
    let add = Vec::from_iter(capabilities.iter().map(ToString::to_string));
    k8s!(Container {
        name,
        image,
        restart_policy: "Always",
        env: pods::env([(LIBRARY_PATH, DRIVER_FOLDER)]),
        volume_mounts: mounts.map(|(name, mount_path)| k8s!(VolumeMount { name, mount_path })),
        security_context: k8s!(SecurityContext { capabilities: k8s!(Capabilities { add }) }),
    })
}
