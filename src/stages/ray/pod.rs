//! The pod of a Ray head or worker.

use serde_json::{Value, json};

use super::workers::Placement;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::kueue::{PRIORITY_LABEL, QUEUE_LABEL};
use crate::spec::requests::{AUTOPILOT_DISK, Requests, STORAGE};
use crate::spec::{GPU_LIBRARY_PATH, Kueue, LIBRARY_PATH, Ray};
use crate::stages::Inputs;
use crate::stages::parts::monitoring::{self, FRONTEND, GRAFANA};
use crate::stages::parts::mounts::{self, Mount, Source};
use crate::stages::parts::pods::{self, GPU, GROUP, Pod, TPU, USER};
use crate::stages::parts::{iap, priorities};

/// What Ray and pip write to. Its home also holds Python itself, so that cannot be covered whole.
const SCRATCH: [&str; 3] = ["/tmp", "/home/ray/.cache", "/home/ray/.ray"];

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Head,
    Worker,
}

pub fn template(inputs: &Inputs, ray: &Ray, role: Role, placement: &Placement) -> Value {
    let accelerators =
        placement.accelerators.map(|(resource, count)| (resource, count.to_string()));
    let size = [("cpu", &*placement.cpu), ("memory", &placement.memory)]
        .into_iter()
        .chain(placement.ephemeral_storage.as_deref().map(|disk| (STORAGE, disk)))
        .chain(accelerators.as_ref().map(|(resource, count)| (*resource, &**count)));
    let has_gpus = matches!(accelerators, Some((GPU, _)));
    let cuda = if has_gpus { "-gpu" } else { "" };
    let container = k8s!(Container {
        name: format!("ray-{role}"),
        image: ray
            .image
            .clone()
            .unwrap_or(inputs.spec.image(&format!("rayproject/ray:{}-py311{cuda}", ray.version))),
        env: pods::env(environment(inputs, ray, role, has_gpus)),
        resources: k8s::resources(size),
    });
    let pool = placement.pool.as_ref().map(|pool| pool.name.as_str());
    let mounts = mounts::within_reach(&mounts::of(inputs), pool.as_slice());
    let mut pod = Pod::new(inputs, &inputs.kubernetes_account(), container);
    pod.mount_storage(&mounts, false);
    let labels = pod.metadata.labels.insert(ray.labels.clone());
    if let Some(queue) = queue(inputs, role) {
        labels.insert(QUEUE_LABEL.to_owned(), queue.to_owned());
        labels.extend(
            (role == Role::Head).then(|| (PRIORITY_LABEL.to_owned(), priorities::of_heads(inputs))),
        );
    }
    pod.spec.tolerations = Some(placement.tolerations.clone());
    placement.selector.iter().for_each(|(label, value)| pod.select(label, value));
    for (key, value) in placement.fuse_sidecar.annotations() {
        pod.annotate(&key, &value);
    }
    if role == Role::Head {
        take_over_shares(inputs, &mut pod, ray, &mounts);
    }
    if inputs.is_autopilot() {
        ask_for_local_ssd(&mut pod, role);
    } else if role == Role::Head {
        // The loss of the head ends every job of its cluster.
        pod.spec.affinity = Some(k8s::off_interruptible_nodes());
    }
    if let Some(secret_name) = ray.cloud_sql.as_ref().and_then(|sql| sql.secret_name.clone()) {
        let secret = k8s!(SecretVolumeSource { secret_name, optional: true });
        pod.mount(k8s!(Volume { name: "secret-volume", secret }), "/etc/secret-volume", true);
    }
    let Some(context) = &ray.security_context else { return json!(pod.template()) };
    if context.read_only_root_filesystem == Some(true) {
        for (index, path) in SCRATCH.iter().enumerate() {
            pod.mount_scratch(&format!("scratch-{index}"), path);
        }
    }
    // The given context stands alone, so nothing of the pod's own may show through it.
    pod.spec.security_context = Some(Default::default());
    let mut template = json!(pod.template());
    template["spec"]["containers"][0]["securityContext"] = json!(context);
    template
}

/// Of the pod that KubeRay makes from `template`, with the containers that it adds.
pub fn requests(template: &Value, role: Role) -> Requests {
    let (list, size) = match role {
        // Ray's autoscaler.
        Role::Head => ("containers", [("cpu", "500m"), ("memory", "512Mi")]),
        // It waits for the head.
        Role::Worker => ("initContainers", [("cpu", "200m"), ("memory", "256Mi")]),
    };
    let own = template["spec"][list].as_array().into_iter().flatten().cloned();
    let mut pod = template.clone();
    pod["spec"][list] = own.chain([json!({"resources": k8s::resources(size)})]).collect();
    Requests::of_pod(&pod)
}

/// The LocalQueue of such a pod. Each is queued by itself, so that quota is taken back a worker at
/// a time. The workspace's head stays outside, unless its queue takes everything.
pub fn queue<'a>(inputs: &Inputs<'a>, role: Role) -> Option<&'a str> {
    let queue = &inputs.spec.kueue.as_ref()?.queue;
    let is_queued = inputs.team.is_some()
        || queue == Kueue::DEFAULT_QUEUE
        || (role == Role::Worker && !inputs.spec.teams.is_empty());
    (is_queued && !Kueue::is_before(inputs.kueue_version()?, Kueue::QUEUES_PODS)).then_some(queue)
}

fn ask_for_local_ssd(pod: &mut Pod, role: Role) {
    let requests = requests(&json!(pod.template()), role);
    let class: &[_] = match (requests.get(GPU), requests.get(TPU)) {
        _ if requests.get(STORAGE) <= AUTOPILOT_DISK => return,
        (0, 0) => &[("compute-class", "Performance"), ("machine-family", "c3")],
        (_, 0) => &[("compute-class", "Accelerator")],
        _ => return,
    };
    for (key, value) in class.iter().chain(&[("gke-ephemeral-storage-local-ssd", "true")]) {
        pod.select(&format!("cloud.google.com/{key}"), value);
    }
}

fn environment<'a>(
    inputs: &Inputs,
    ray: &'a Ray,
    role: Role,
    has_gpus: bool,
) -> Vec<(&'a str, String)> {
    let spec = inputs.spec;
    let mut env = Vec::from_iter(ray.cloud_sql.as_ref().map(|database| {
        let region = database.region.as_deref().unwrap_or(spec.location.region());
        (
            "CLOUDSQL_INSTANCE_CONNECTION_NAME",
            format!("{}:{region}:{}", spec.project, database.instance),
        )
    }));
    // Only the workspace may reach the installed one.
    let installed = spec.monitoring.grafana.as_ref().filter(|_| inputs.team.is_none());
    let installed = installed.map(|grafana| match &grafana.iap {
        Some(published) => iap::url(inputs, GRAFANA.name, published),
        None => format!("http://localhost:{}", GRAFANA.port),
    });
    let for_browsers = installed.or(ray.grafana_host.as_ref().map(|host| format!("http://{host}")));
    if let Some(for_browsers) = for_browsers.filter(|_| role == Role::Head) {
        env.push(("RAY_GRAFANA_IFRAME_HOST", for_browsers));
        env.push(("RAY_GRAFANA_HOST", monitoring::url(GRAFANA)));
        env.push(("RAY_PROMETHEUS_HOST", monitoring::url(FRONTEND)));
    }
    env.extend(has_gpus.then(|| (LIBRARY_PATH, GPU_LIBRARY_PATH.to_owned())));
    env.retain(|(name, _)| !ray.env.contains_key(*name));
    env.extend(ray.env.iter().map(|(name, value)| (name.as_str(), pods::literal(value))));
    env
}

/// A new volume is writable only by root, and `fsGroup` does not apply to a volume that many
/// nodes mount. Only its top folder changes hands.
fn take_over_shares(inputs: &Inputs, pod: &mut Pod, ray: &Ray, mounts: &[Mount]) {
    let is_new = |name: &str| {
        inputs
            .spec
            .storage
            .volumes
            .iter()
            .any(|volume| *volume.name == *name && volume.existing.is_none())
    };
    let shares =
        mounts.iter().filter(|mount| matches!(&mount.source, Source::Volume(name) if is_new(name)));
    let paths: Vec<&str> = shares.map(|mount| mount.path.as_str()).collect();
    if paths.is_empty() {
        return;
    }
    let context = ray.security_context.clone().unwrap_or_default();
    let owner = format!(
        "{}:{}",
        context.run_as_user.unwrap_or(USER),
        context.run_as_group.unwrap_or(GROUP)
    );
    let mut volume_mounts = pod.container.volume_mounts.clone().unwrap_or_default();
    volume_mounts.retain(|mount| paths.contains(&&*mount.mount_path));
    pod.spec.init_containers = Some(vec![k8s!(Container {
        name: "own-shares",
        image: pod.container.image.clone(),
        command: Vec::from_iter(["chown", &owner].into_iter().chain(paths).map(str::to_owned)),
        volume_mounts,
        resources: k8s::resources([("cpu", "100m"), ("memory", "128Mi")]),
        security_context: k8s!(SecurityContext {
            run_as_user: 0,
            run_as_non_root: false,
            allow_privilege_escalation: false,
            capabilities: k8s!(Capabilities { drop: ["ALL"], add: ["CHOWN"] }),
        }),
    })]);
}
