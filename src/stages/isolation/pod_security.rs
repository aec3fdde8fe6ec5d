//! Pod Security's `baseline`, with just the exceptions that the cluster's fast GPU networks need, and
//! with no volume that names a share by its address.

use std::collections::BTreeSet;

use crate::catalog::NcclPlugin;
use crate::resources::google::bucket;
use crate::resources::kubernetes::k8s::LabelSelectorRequirement;
use crate::spec::{DRIVER_FOLDER, LIBRARY_PATH, NodePool, Seccomp, SecurityContext};
use crate::stages::Inputs;
use crate::stages::parts::admission::{Policy, literal};
use crate::stages::parts::pods::GPU;

const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SYSCTLS: &str = "kernel[.]shm_rmid_forced|net[.]ipv4[.](ip_local_port_range|ip_local_reserved_ports|\
    ip_unprivileged_port_start|ping_group_range|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|rmem|wmem))";
const SELINUX_TYPES: [&str; 5] =
    ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const VOLUMES: [&str; 9] = [
    "configMap",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "hostPath",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
const CSI_DRIVERS: [&str; 3] =
    [bucket::CSI_DRIVER, "secrets-store.csi.k8s.io", "secrets-store-gke.csi.k8s.io"];

const LIBRARIES: &str = "/home/kubernetes/bin/nvidia/lib64";
/// Only a sidecar may mount these, since who writes there has the node.
const KERNEL_PATHS: [&str; 2] = ["/sys", "/proc/sys"];
const SIDECARS: [&str; 2] = ["tcpx-daemon", "tcpxo-daemon"];
const SIDECAR_IMAGE: &str =
    "us-docker[.]pkg[.]dev/gce-ai-infra/gpudirect-tcpxo?/tcpgpudmarxd-dev[:@][-.:a-z0-9@]+";
const SIDECAR_PROGRAM: &str =
    "(/tcpgpudmarxd/build/app/tcpgpudmarxd|/fts/entrypoint_rxdm_container[.]sh)";
const DEVICES: &str =
    r"(\s*- path: /dev/(nvidia[0-9]+|nvidiactl|nvidia-uvm|dmabuf_import_helper))*\s*";
const LIFT: &str = "An administrator can lift this with `privileged: true` on the team";

fn plugins(inputs: &Inputs) -> Vec<NcclPlugin> {
    inputs
        .spec
        .node_pools
        .iter()
        .filter_map(NodePool::fabric)
        .map(|fabric| fabric.nccl_plugin)
        .collect()
}

pub fn has_exceptions(inputs: &Inputs) -> bool {
    !plugins(inputs).is_empty()
}

fn host_paths(plugin: NcclPlugin) -> &'static [&'static str] {
    match plugin {
        NcclPlugin::Tcpx => &[LIBRARIES, "/run/tcpx", KERNEL_PATHS[0], KERNEL_PATHS[1]],
        NcclPlugin::Tcpxo => {
            &[LIBRARIES, "/dev/aperture_devices", KERNEL_PATHS[0], KERNEL_PATHS[1]]
        }
        NcclPlugin::Gib | NcclPlugin::GibArm => {
            &["/home/kubernetes/bin/nvidia", "/home/kubernetes/bin/gib"]
        }
    }
}

fn matches(text: &str, pattern: &str) -> String {
    format!("{text}.matches({})", literal(format!("^({pattern})$")))
}

/// Whether the container `each` is Google's receive daemon, and runs nothing of its pod's author.
fn is_sidecar(inputs: &Inputs) -> String {
    let mirror = inputs.spec.image_mirror.as_ref();
    let mirror =
        mirror.map(|mirror| format!("({}/)?", mirror.trim_end_matches('/').replace('.', "[.]")));
    let start = format!(
        r"((/bin/)?(ba)?sh -c\s+(set -[a-z]+[\s;]+)?(chmod (755|[+]x) {SIDECAR_PROGRAM}[\s;&]+)?(exec )?)?"
    );
    let command = format!(r#"|{start}{SIDECAR_PROGRAM}( [-\w=/.,"\\ ]*)?\s*"#);
    let volume = "object.spec.volumes.filter(volume, volume.name == mount.name)[0]";
    [
        format!("each.name in {}", literal(SIDECARS)),
        matches("each.image", &(mirror.unwrap_or_default() + SIDECAR_IMAGE)),
        matches("(each.?command.orValue([]) + each.?args.orValue([])).map(word, string(word)).join(' ')", &command),
        format!(
            "each.?env.orValue([]).all(variable, variable.name == '{LIBRARY_PATH}' ? variable.?value.orValue('') == '{DRIVER_FOLDER}' : \
             variable.name == 'JOB_COMPLETION_INDEX' || variable.name == 'HEALTH_CHECK_LOG_FILE' && {})",
            matches("variable.?value.orValue('')", r"/(run|tmp|var)(/[-\w]+)+([.]\w+)?")
        ),
        "!has(each.envFrom) && !has(each.lifecycle) && !has(each.workingDir) && !each.?stdin.orValue(false)".to_owned(),
        "each.?terminationMessagePath.orValue('/dev/termination-log') == '/dev/termination-log'".to_owned(),
        "[each.?startupProbe, each.?readinessProbe, each.?livenessProbe].all(probe, \
         probe.?exec.?command.orValue(['test'])[0] in ['test', 'cat', 'ls'])".to_owned(),
        // Anywhere else, a volume could stand in for its program or its libraries.
        format!(
            "each.?volumeMounts.orValue([]).all(mount, !has(mount.subPath) && !has(mount.subPathExpr) && \
             (mount.mountPath == '{DRIVER_FOLDER}' ? {volume}.?hostPath.?path.orValue('') == '{LIBRARIES}' : {}))",
            matches("mount.mountPath", r"/hostsysfs|/hostprocsysfs|/run/[-\w]+|/var/run/secrets/kubernetes[.]io/serviceaccount")
        ),
    ]
    .join(" && ")
}

pub fn policy(inputs: &Inputs, namespaces: Vec<LabelSelectorRequirement>) -> Policy {
    let plugins = plugins(inputs);
    let paths = BTreeSet::from_iter(plugins.iter().flat_map(|plugin| host_paths(*plugin)));
    let has_sidecars = paths.contains(&KERNEL_PATHS[0]);
    let containers = |object| {
        format!(
            "({object}.spec.containers + {object}.spec.?initContainers.orValue([]) + {object}.spec.?ephemeralContainers.orValue([]))"
        )
    };
    let annotations = |object| format!("{object}.metadata.?annotations.orValue({{}})");
    let variables = vec![
        ("all", containers("object")),
        ("annotations", annotations("object")),
        ("volumes", "object.spec.?volumes.orValue([])".to_owned()),
        ("contexts", "variables.all.map(each, each.?securityContext.orValue({})) + [object.spec.?securityContext.orValue({})]".to_owned()),
        ("isFast", format!("{} && object.spec.containers.exists(each, string(each.?resources.?limits[?'{GPU}'].orValue(dyn(0))) != '0')", !paths.is_empty())),
        ("sidecars", format!("variables.all.filter(each, {has_sidecars} && variables.isFast && {}).map(each, each.name)", is_sidecar(inputs))),
        ("kernel", format!("variables.volumes.filter(volume, volume.?hostPath.?path.orValue('') in {}).map(volume, volume.name)", literal(KERNEL_PATHS))),
    ];
    let rules = [
        (
            "!object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) && \
             variables.all.all(each, each.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0))".to_owned(),
            "a pod may not use its node's network, ports or processes",
        ),
        (
            format!(
                "variables.contexts.all(context, !context.?privileged.orValue(false) && !has(context.windowsOptions) && \
                 context.?procMount.orValue('Default') == 'Default' && context.?seccompProfile.?type.orValue('') != 'Unconfined' && \
                 context.?appArmorProfile.?type.orValue('') != 'Unconfined' && context.?seLinuxOptions.?type.orValue('') in {} && \
                 !context.?seLinuxOptions.?user.hasValue() && !context.?seLinuxOptions.?role.hasValue() && \
                 context.?sysctls.orValue([]).all(sysctl, {})) && variables.annotations.all(key, \
                 !key.startsWith('container.apparmor.security.beta.kubernetes.io/') || variables.annotations[key] != 'unconfined')",
                literal(SELINUX_TYPES),
                matches("sysctl.name", SYSCTLS)
            ),
            "a container may not be privileged or unconfined",
        ),
        (
            "variables.all.all(each, [each.?startupProbe, each.?readinessProbe, each.?livenessProbe, each.?lifecycle.?postStart, \
             each.?lifecycle.?preStop].all(call, call.?httpGet.?host.orValue('') == '' && call.?tcpSocket.?host.orValue('') == ''))".to_owned(),
            "a probe may not have the node call another host",
        ),
        (
            format!(
                "variables.all.all(each, each.?securityContext.?capabilities.?add.orValue([]).all(name, name in {} || \
                 name == 'IPC_LOCK' && variables.isFast || name == 'NET_ADMIN' && each.name in variables.sidecars))",
                literal(CAPABILITIES)
            ),
            "a container may add only the capabilities of Pod Security's baseline. NET_ADMIN is for Google's GPUDirect sidecar alone, as its recipe has it",
        ),
        (
            format!(
                "variables.volumes.all(volume, {} || volume.?csi.?driver.orValue('') in {})",
                VOLUMES.map(|kind| format!("has(volume.{kind})")).join(" || "),
                literal(CSI_DRIVERS)
            ),
            "a pod may not mount a share or a disk by its address; it takes a claim in its own namespace",
        ),
        (
            format!(
                "variables.volumes.all(volume, !has(volume.hostPath) || variables.isFast && volume.hostPath.path in {}) && \
                 variables.all.all(each, each.name in variables.sidecars || !each.?volumeMounts.orValue([]).exists(mount, mount.name in variables.kernel))",
                literal(&paths)
            ),
            "a pod may mount only the host paths in the recipe of this cluster's GPU networks, and /sys and /proc/sys only in that recipe's sidecar",
        ),
        (
            format!(
                "variables.annotations.all(key, !key.startsWith('devices.gke.io/') || \
                 variables.sidecars.exists(name, key == 'devices.gke.io/container.' + name) && {})",
                matches("variables.annotations[key]", DEVICES)
            ),
            "only Google's GPUDirect sidecar may be given devices, and only the GPUs'",
        ),
        (
            "size(variables.sidecars) == 0 || !object.spec.?shareProcessNamespace.orValue(false) && \
             object.spec.?ephemeralContainers.orValue([]).all(each, !(each.?targetContainerName.orValue('') in variables.sidecars)) && \
             object.spec.containers.exists(each, !(each.name in variables.sidecars))".to_owned(),
            "no container may share processes with the GPUDirect sidecar",
        ),
    ];
    // A pod from before the policy must still be able to lose its finalizers.
    let is_changed = format!(
        "oldObject == null || {}.map(each, each.image) != {}.map(each, each.image) || \
         {new}.exists(key, key.startsWith('devices.gke.io/') && {old}[?key].orValue('') != {new}[key])",
        containers("object"),
        containers("oldObject"),
        new = annotations("object"),
        old = annotations("oldObject"),
    );
    Policy {
        name: "pod-security",
        watches: vec![("", "pods pods/ephemeralcontainers", "CREATE UPDATE")],
        namespaces,
        condition: is_changed,
        variables,
        rules: rules.map(|(expression, cause)| (expression, format!("{cause}. {LIFT}"))).into(),
    }
}

/// Whether it allows a container with this context.
pub fn allows(context: &SecurityContext) -> bool {
    let labels = context.se_linux_options.clone().unwrap_or_default();
    context.privileged != Some(true)
        && context
            .seccomp_profile
            .as_ref()
            .is_none_or(|profile| profile.kind != Seccomp::Unconfined)
        && labels.user.or(labels.role).is_none()
        && SELINUX_TYPES.contains(&labels.kind.as_deref().unwrap_or_default())
}

pub fn no_shell_in_sidecars(namespaces: Vec<LabelSelectorRequirement>) -> Policy {
    let expression = format!("!(variables.container in {})", literal(SIDECARS));
    Policy {
        name: "sidecars",
        watches: vec![("", "pods/exec pods/attach", "CONNECT")],
        namespaces,
        condition: "true".to_owned(),
        variables: vec![("container", "object.?container.orValue('')".to_owned())],
        rules: vec![(expression, format!("nothing else may run in the GPUDirect sidecar. {LIFT}"))],
    }
}
