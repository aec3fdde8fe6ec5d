//! A pod for each of the fast GPU networks.

use serde_json::{Value, json};

use crate::shares::jobs::{GPU, pod};

const BIN: &str = "/home/kubernetes/bin";
const LIBRARIES: &str = "/usr/local/nvidia/lib64";

/// Each mount is a host path, and where the container sees it.
fn mount(pod: &mut Value, container: &str, mounts: &[(&str, &str)]) {
    let name = |path: &str| path.trim_start_matches('/').replace(['/', '_'], "-");
    let mut volumes = pod["spec"]["volumes"].as_array().cloned().unwrap_or_default();
    for (path, _) in mounts {
        let volume = json!({"name": name(path), "hostPath": {"path": path}});
        volumes.extend((!volumes.contains(&volume)).then_some(volume));
    }
    pod["spec"]["volumes"] = volumes.into();
    let mounts = mounts.iter().map(|(path, at)| json!({"name": name(path), "mountPath": at}));
    pod["spec"][container][0]["volumeMounts"] = mounts.collect();
}

fn whole_node(name: &str, machine: &str, gpus: u64) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod(json!({GPU: gpus}))});
    pod["spec"]["nodeSelector"] = json!({"node.kubernetes.io/instance-type": machine});
    pod
}

fn with_sidecar(
    network: &str,
    machine: &str,
    version: &str,
    command: Value,
    own: (&str, &str),
) -> Value {
    let (mut pod, name) = (whole_node(network, machine, 8), format!("{network}-daemon"));
    let devices: String = (0..8).map(|index| format!("- path: /dev/nvidia{index}\n")).collect();
    let devices = devices
        + "- path: /dev/nvidiactl\n- path: /dev/nvidia-uvm\n- path: /dev/dmabuf_import_helper\n";
    pod["metadata"]["annotations"] = json!({format!("devices.gke.io/container.{name}"): devices});
    pod["spec"]["initContainers"] = json!([{
        "name": name, "restartPolicy": "Always", "command": command,
        "image": format!("us-docker.pkg.dev/gce-ai-infra/gpudirect-{network}/tcpgpudmarxd-dev:{version}"),
        "env": [{"name": "LD_LIBRARY_PATH", "value": LIBRARIES}, {"name": "HEALTH_CHECK_LOG_FILE", "value": "/run/ready"},
            // As in an Indexed Job.
            {"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['batch.kubernetes.io/job-completion-index']"}}}],
        "startupProbe": {"exec": {"command": ["test", "-f", "/run/ready"]}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN", "NET_BIND_SERVICE"]}},
    }]);
    pod["spec"]["containers"][0]["securityContext"] =
        json!({"capabilities": {"add": ["IPC_LOCK"]}});
    let libraries = (&*format!("{BIN}/nvidia/lib64"), LIBRARIES);
    let mut of_sidecar = vec![libraries, ("/sys", "/hostsysfs"), ("/proc/sys", "/hostprocsysfs")];
    of_sidecar.extend((network == "tcpx").then_some((own.0, own.0)));
    mount(&mut pod, "initContainers", &of_sidecar);
    mount(&mut pod, "containers", &[libraries, own]);
    pod
}

pub fn tcpx() -> Value {
    let flags = "/tcpgpudmarxd/build/app/tcpgpudmarxd --gpu_nic_preset a3vm --gpu_shmem_type fd --uds_path /run/tcpx --setup_param";
    let command = flags.split(' ').chain([r#"\"--verbose 128 2 0 \""#]).collect();
    with_sidecar("tcpx", "a3-highgpu-8g", "v2.0.12", command, ("/run/tcpx", "/tmp"))
}

pub fn tcpxo() -> Value {
    let script = "/fts/entrypoint_rxdm_container.sh";
    let command =
        json!(["/bin/sh", "-c", format!("set -ex\nchmod 755 {script}\n{script} --num_hops=2\n")]);
    with_sidecar(
        "tcpxo",
        "a3-megagpu-8g",
        "v1.0.21",
        command,
        ("/dev/aperture_devices", "/dev/aperture_devices"),
    )
}

pub fn rdma(machine: &str, gpus: u64) -> Value {
    let mut pod = whole_node("rdma", machine, gpus);
    let mounts = [
        (&*format!("{BIN}/nvidia"), "/usr/local/nvidia"),
        (&*format!("{BIN}/gib"), "/usr/local/gib"),
    ];
    mount(&mut pod, "containers", &mounts);
    pod
}
