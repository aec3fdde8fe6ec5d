//! A job as Kubernetes objects.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::fast_network;
use super::job::{HOSTS_LABEL, INDEX_LABEL, JOB_LABEL, MAIN, RECENT, SLICE_LABEL};
use super::placement::{LONGEST_QUEUED_RUN, Placement};
use super::request::Request;
use crate::catalog::{self, Placing};
use crate::ids::{Ids, RandomIds};
use crate::resources::kubernetes::jobset::{self, EXCLUSIVE};
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::kueue::{PRIORITY_LABEL, QUEUE_LABEL};
use crate::spec::{DRIVER_FOLDER, LIBRARY_PATH, mirrored};
use crate::stages::parts::mounts;
use crate::stages::parts::pods::{self, GPU, POOL_LABEL, Pod, TPU};
use crate::stages::parts::{compute_domains, images, priorities};
use crate::stages::profiles::{Pool, Profile, Queue};
use crate::stages::queues::topology::LEVELS;
use crate::stages::queues::{QUEUED_TAINT, hardware_labels};

const WORKDIR: &str = "/workdir";
/// Google's settings are written for bash, and under dash the command would ignore SIGINT.
const IN_BEST_SHELL: &str = r#"exec "$(command -v bash || echo sh)" -c "$0" keelway "$@""#;
const CHANNEL: &str = "compute-domain";
/// Queued nodes outlive the job's timeout by this much, so that Kueue ends it first.
const NODES_MARGIN: Duration = Duration::from_mins(10);
/// How long a pod stays on a node that does not answer. Kubernetes' own is 300.
const LOST_NODE_SECONDS: i64 = 60;

pub struct Manifests<'a> {
    pub deployment: &'a str,
    pub profile: &'a Profile,
    pub queue: &'a Queue,
    pub request: &'a Request,
    pub placement: &'a Placement<'a>,
    /// Where a pod finds the shipped folder.
    pub archive: Option<String>,
}

pub fn image(profile: &Profile, request: &Request, placement: &Placement) -> String {
    let usual = if placement.count(GPU) > 0 { images::GPU_JOB } else { images::OTHER_JOB };
    request.asked.image.clone().unwrap_or_else(|| mirrored(profile.image_mirror.as_ref(), usual))
}

impl Manifests<'_> {
    /// The JobSet, and its compute domain if it needs one.
    pub fn build(&self) -> (Value, Option<Value>) {
        // That of an earlier job of this name may still be going.
        let domain = self
            .placement
            .needs_compute_domain()
            .then(|| format!("{}-{:.4}", self.request.name, RandomIds.fresh()));
        let compute_domain = domain.as_ref().map(|name| {
            json!({
                "apiVersion": format!("{}/v1beta1", compute_domains::GROUP),
                "kind": "ComputeDomain",
                "metadata": {"name": name, "namespace": self.profile.tenant.namespace},
                "spec": {"numNodes": self.placement.hosts, "channel": {"resourceClaimTemplate": {"name": name}}},
            })
        });
        (self.job_set(self.pod(domain)), compute_domain)
    }

    fn job_set(&self, pod: Pod) -> Value {
        let Self { request, placement, .. } = *self;
        let queue = placement
            .pool
            .and_then(|pool| pool.topology_queue.as_deref())
            .unwrap_or(&self.queue.name);
        let mut labels = k8s::map([(JOB_LABEL, &request.name), (QUEUE_LABEL, queue)]);
        let class = |priority| {
            (PRIORITY_LABEL.to_owned(), priorities::class_name(self.deployment, priority))
        };
        labels.extend(request.asked.priority.map(class));
        let mut annotations = BTreeMap::new();
        if let Some(timeout) = request.timeout() {
            labels.insert(
                "kueue.x-k8s.io/max-exec-time-seconds".to_owned(),
                timeout.as_secs().to_string(),
            );
            if placement.pool.is_some_and(|pool| pool.shape.queued) {
                let life = (timeout + NODES_MARGIN).min(LONGEST_QUEUED_RUN).as_secs().to_string();
                annotations.insert("provreq.kueue.x-k8s.io/maxRunDurationSeconds".to_owned(), life);
            }
        }
        if placement.pool_names.len() > 1 {
            annotations.insert(EXCLUSIVE.to_owned(), POOL_LABEL.to_owned());
        }
        // Only a disruption fails the Job by this policy. An error fails it by its backoff limit.
        let disrupted = k8s!(PodFailurePolicyOnPodConditionsPattern {
            type_: "DisruptionTarget",
            status: "True"
        });
        let rule = k8s!(PodFailurePolicyRule { action: "FailJob", on_pod_conditions: [disrupted] });
        let hosts = placement.hosts.cast_signed();
        let job = k8s!(JobSpec {
            parallelism: hosts,
            completions: hosts,
            completion_mode: "Indexed",
            backoff_limit: 0,
            pod_failure_policy: k8s!(PodFailurePolicy { rules: [rule] }),
            template: pod.template(),
        });
        let metadata = k8s!(ObjectMeta {
            name: request.name.to_string(),
            namespace: self.profile.tenant.namespace.clone(),
            labels,
            annotations: Some(annotations).filter(|all| !all.is_empty()),
        });
        json!({
            "apiVersion": jobset::API_VERSION,
            "kind": "JobSet",
            "metadata": metadata,
            "spec": {
                "suspend": true,
                "ttlSecondsAfterFinished": RECENT.as_secs(),
                "failurePolicy": {
                    "maxRestarts": request.asked.max_restarts.unwrap_or(0),
                    "restartStrategy": "BlockingRecreate",
                    "rules": [{
                        "name": "disruption",
                        "action": "RestartJobSetAndIgnoreMaxRestarts",
                        "onJobFailureReasons": ["PodFailurePolicy"],
                    }],
                },
                "replicatedJobs": [{"name": MAIN, "replicas": placement.slices, "template": {"spec": job}}],
            },
        })
    }

    fn pod(&self, compute_domain: Option<String>) -> Pod {
        let Self { profile, request, placement, .. } = *self;
        let mut resources = placement.resources.clone();
        resources.claims =
            compute_domain.as_ref().map(|_| vec![k8s!(ResourceClaim { name: CHANNEL })]);
        let claim = |template| {
            vec![k8s!(PodResourceClaim { name: CHANNEL, resource_claim_template_name: template })]
        };
        let labels =
            k8s::map([(JOB_LABEL, &request.name), (HOSTS_LABEL, &placement.hosts.to_string())]);
        let mut pod = Pod {
            metadata: k8s!(ObjectMeta { labels }),
            spec: k8s!(PodSpec {
                restart_policy: "Never",
                service_account_name: profile.service_account.clone(),
                resource_claims: compute_domain.map(claim),
            }),
            container: k8s!(Container {
                name: MAIN,
                image: image(profile, request, placement),
                args: Vec::from_iter(
                    request.asked.command.iter().map(|word| pods::literal(&word.0))
                ),
                resources,
            }),
        };
        pod.keep_own_identity(profile.is_autopilot);
        pod.annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
        pod.mount(
            k8s!(Volume {
                name: "shm",
                empty_dir: k8s!(EmptyDirVolumeSource { medium: "Memory" })
            }),
            "/dev/shm",
            false,
        );
        pod.mount_storage(&mounts::within_reach(&profile.mounts, &placement.pool_names), false);
        if self.archive.is_some() {
            pod.mount_scratch("workdir", WORKDIR);
            pod.container.working_dir = Some(WORKDIR.to_owned());
        }
        self.steer(&mut pod);
        let of_network = match placement.network() {
            Some(network) => {
                fast_network::connect(&mut pod, network, profile.image_mirror.as_ref())
            }
            // The node's plugin is beside its driver, and cannot work without the NICs.
            None if placement.pool.is_some_and(|pool| pool.network.is_some()) => {
                vec![("NCCL_NET_PLUGIN", "none")]
            }
            None => Vec::new(),
        };
        let script = pods::literal(include_str!("entry.sh"));
        pod.container.command =
            Some(["sh", "-c", &pods::literal(IN_BEST_SHELL), &script].map(str::to_owned).into());
        pod.container.env = Some(self.variables(of_network));
        pod
    }

    fn steer(&self, pod: &mut Pod) {
        let placement = self.placement;
        let on_lost_node = |state: &str| {
            k8s!(Toleration {
                key: format!("node.kubernetes.io/{state}"),
                operator: "Exists",
                effect: "NoExecute",
                toleration_seconds: LOST_NODE_SECONDS,
            })
        };
        let mut tolerations = Vec::from(["not-ready", "unreachable"].map(on_lost_node));
        tolerations.extend(
            placement.accelerators.map(|(resource, _)| pods::accelerator_toleration(resource)),
        );
        placement.gpu_model.inspect(|model| pod.select("cloud.google.com/gke-accelerator", model));
        if let Some(pool @ Pool { shape, .. }) =
            placement.pool.filter(|_| !placement.pool_names.is_empty())
        {
            tolerations.extend(
                shape.taints.iter().map(pods::toleration).chain(pods::arm_toleration(shape)),
            );
            tolerations.extend(shape.queued.then(|| pods::accelerator_toleration(QUEUED_TAINT)));
            // GKE's webhook for TPUs goes by these.
            let of_hardware = hardware_labels(shape)
                .into_iter()
                .filter(|(label, _)| label.starts_with("cloud.google.com/"));
            of_hardware.for_each(|(label, value)| pod.select(&label, &value));
            match &placement.pool_names[..] {
                [only] => pod.select(POOL_LABEL, only),
                several => pod.spec.affinity = Some(on_any_of(several)),
            }
            if placement.hosts > 1 {
                self.keep_close(pod, pool);
            }
        }
        pod.spec.tolerations = Some(tolerations);
    }

    /// Kueue does it where it can, and otherwise the scheduler leans that way.
    fn keep_close(&self, pod: &mut Pod, pool: &Pool) {
        let [block, sub_block, ..] = LEVELS;
        let family = catalog::machine(&pool.shape.machine_type).map(|machine| machine.family);
        let Some(family) = family.filter(|family| family.topology_aware) else { return };
        match (&pool.topology_queue, family.placing) {
            (Some(_), Placing::Domain { .. }) => {
                pod.annotate("kueue.x-k8s.io/podset-required-topology", sub_block)
            }
            (Some(_), _) => pod.annotate("kueue.x-k8s.io/podset-preferred-topology", sub_block),
            (None, _) => {
                let label_selector = k8s!(LabelSelector {
                    match_labels: k8s::map([(JOB_LABEL, &self.request.name)])
                });
                let near = |topology_key: &str| {
                    let pod_affinity_term = k8s!(PodAffinityTerm {
                        label_selector: label_selector.clone(),
                        topology_key
                    });
                    k8s!(WeightedPodAffinityTerm { weight: 100, pod_affinity_term })
                };
                let pod_affinity = k8s!(PodAffinity {
                    preferred_during_scheduling_ignored_during_execution: [block, sub_block]
                        .map(near)
                });
                pod.spec.affinity = Some(k8s!(Affinity { pod_affinity }));
            }
        }
    }

    /// The job's own go before ours.
    fn variables(&self, of_network: Vec<(&str, &str)>) -> Vec<k8s::EnvVar> {
        let Self { request, placement, .. } = *self;
        let (name, gpus) = (&request.name, placement.count(GPU));
        let leader = format!("{name}-{MAIN}-0-0.{name}");
        let index = format!("metadata.annotations['{INDEX_LABEL}']");
        let slice = format!("metadata.labels['{SLICE_LABEL}']");
        let mut fields = vec![("KEELWAY_INDEX", &index), ("KEELWAY_SLICE", &slice)];
        // Nodes can come hours apart. Kueue must give up on them first, or that would count as an error.
        let wait = self
            .queue
            .hours_to_start
            .map_or(4, |hours| hours.saturating_add(1))
            .saturating_mul(3600);
        let mut values = vec![
            ("KEELWAY_WAIT", wait.to_string()),
            ("KEELWAY_JOB", name.to_string()),
            ("KEELWAY_NODES", placement.pods().to_string()),
            ("KEELWAY_HOSTS", placement.hosts.to_string()),
            ("PYTHONUNBUFFERED", "1".to_owned()),
        ];
        // On TPUs, GKE tells each host of its peers within the slice.
        if placement.count(TPU) == 0 {
            fields.push(("PET_NODE_RANK", &index));
            values.extend([
                ("PET_NNODES", placement.hosts.to_string()),
                ("PET_NPROC_PER_NODE", gpus.max(1).to_string()),
                ("PET_MASTER_ADDR", leader.clone()),
                ("PET_MASTER_PORT", "29500".to_owned()),
                ("PET_RDZV_CONF", format!("timeout={wait}")),
                ("JAX_COORDINATOR_ADDRESS", format!("{leader}:29501")),
            ]);
        } else if placement.slices > 1 {
            fields.push(("MEGASCALE_SLICE_ID", &slice));
            values.extend([
                ("MEGASCALE_NUM_SLICES", placement.slices.to_string()),
                ("MEGASCALE_COORDINATOR_ADDRESS", leader),
            ]);
        }
        values.extend((gpus > 0).then(|| ("KEELWAY_LIBRARIES", DRIVER_FOLDER.to_owned())));
        values.extend(self.archive.clone().map(|path| ("KEELWAY_ARCHIVE", path)));
        values.extend(of_network.into_iter().map(|(name, value)| (name, value.to_owned())));
        let own = request.asked.env.keys().chain(request.secrets.keys()).map(String::as_str);
        let own = Vec::from_iter(own.filter(|name| !["PATH", LIBRARY_PATH].contains(name)));
        values.extend((!own.is_empty()).then(|| ("KEELWAY_OWN", own.join(" "))));
        values.extend(
            request.asked.env.iter().map(|(name, value)| (&**name, pods::literal(&value.0))),
        );

        let from = |name: &str, value_from: k8s::EnvVarSource| k8s!(EnvVar { name, value_from });
        let fields = fields.into_iter().map(|(name, path)| {
            from(
                name,
                k8s!(EnvVarSource {
                    field_ref: k8s!(ObjectFieldSelector { field_path: path.clone() })
                }),
            )
        });
        let secrets = request.secrets.iter().map(|(name, own)| {
            let secret_key_ref =
                k8s!(SecretKeySelector { name: own.secret.clone(), key: own.entry.clone() });
            from(name, k8s!(EnvVarSource { secret_key_ref }))
        });
        let all = fields.chain(pods::env(values)).chain(secrets);
        BTreeMap::from_iter(all.map(|variable| (variable.name.clone(), variable)))
            .into_values()
            .collect()
    }
}

fn on_any_of(pools: &[&str]) -> k8s::Affinity {
    let values = Vec::from_iter(pools.iter().map(ToString::to_string));
    let among = k8s!(NodeSelectorRequirement { key: POOL_LABEL, operator: "In", values });
    let nodes = k8s!(NodeSelector {
        node_selector_terms: [k8s!(NodeSelectorTerm { match_expressions: [among] })]
    });
    k8s!(Affinity {
        node_affinity: k8s!(NodeAffinity {
            required_during_scheduling_ignored_during_execution: nodes
        })
    })
}
