//! Proof that a queue admits a job. A tiny one is sent through it and removed, and the LocalQueue is
//! marked, so that only a new or changed queue is probed.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::ids::json_digest;
use crate::record::ResourceId;
use crate::resources::kubernetes::kueue::{self, QuotaKey};
use crate::resources::kubernetes::manifest::{self, FIELD_MANAGER, annotation, text};
use crate::resources::kubernetes::{k8s, user_workloads};
use crate::resources::{Context, Declaration, Health, Next, Permissions, Started, Task, TaskState};
use crate::spec::{Labels, quantity_value};

/// A digest of both queues: on the job, and on the LocalQueue once that job has passed.
const PROVED: &str = "keelway-proved";
const PREFIX: &str = "keelway-probe-";
const ASKED: [(&str, &str); 2] = [("cpu", "1m"), ("memory", "1Mi")];

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub cluster: ClusterAt,
    pub namespace: String,
    /// The LocalQueue.
    pub queue: String,
}

#[derive(Serialize, Deserialize)]
pub struct ProbeConfig {
    /// The queue's flavours have tainted nodes.
    pub tolerates: bool,
    /// Never pulled, but admission judges it.
    pub image: String,
}

pub enum ProbeWork {
    Submit(Value),
    /// Its LocalQueue, with the digest.
    Mark {
        digest: String,
        api_version: &'static str,
    },
    Remove(Value),
}

/// Such a job is no work that anyone could lose.
pub fn is_probe(job: &Value) -> bool {
    text(job, "/metadata/name").is_some_and(|name| name.starts_with(PREFIX))
}

impl Probe {
    fn job_name(&self) -> String {
        format!("{PREFIX}{:.8}", crate::ids::digest(&self.queue))
    }

    fn collection(&self, api_version: &str, kind: &str) -> Collection {
        Collection::new(api_version, kind, Some(&self.namespace))
    }

    /// Kueue hears of a new queue with a delay, so this is reported only if it lasts.
    fn refusal(&self, reason: &str) -> Fault {
        let Self { namespace, queue, .. } = self;
        Fault::new(
            FaultClass::Lagging,
            format!("queue {queue} in {namespace} has not admitted a test job: {reason}"),
        )
        .with_remedy(format!(
            "see `kubectl -n {namespace} describe localqueue,workload`, mend the queue (`keelway \
                 drift` shows outside edits), then run `keelway retry`"
        ))
    }

    async fn next(
        &self,
        cx: &Context,
        config: &ProbeConfig,
        kube: &Kube,
        job: Option<Value>,
    ) -> Result<Next<ProbeWork>, Fault> {
        let api_version = kube.served(kueue::API_VERSIONS).await?;
        let api_version = api_version.ok_or_else(|| self.refusal("Kueue is not installed"))?;
        let local = kube.get(&self.collection(api_version, "LocalQueue"), &self.queue).await?;
        let local = local.ok_or_else(|| self.refusal("it does not exist"))?;
        let all = kube.list(&Collection::new(api_version, "ClusterQueue", None)).await?;
        let queue =
            all.iter().find(|queue| queue["metadata"]["name"] == local["spec"]["clusterQueue"]);
        let queue = queue.ok_or_else(|| self.refusal("its ClusterQueue does not exist"))?;
        let digest = json_digest(&json!(
            [&local, queue].map(|object| [&object["metadata"]["uid"], &object["spec"]])
        ));
        let is_proved = annotation(&local, PROVED) == Some(&digest);
        Ok(match job {
            Some(job) if is_proved || annotation(&job, PROVED) != Some(&digest) => remove(job),
            None if is_proved => Next::Done,
            // In a full cohort, even this job could have another evicted.
            None if !is_full(queue, &all, &user_workloads::admitted(kube).await?) => {
                Next::Run("sending a test job", ProbeWork::Submit(self.job(cx, config, &digest)))
            }
            None => {
                Next::Run("noting that it admits jobs", ProbeWork::Mark { digest, api_version })
            }
            Some(job) => {
                let workloads = self.collection(api_version, "Workload");
                let is_its = |workload: &Value| {
                    user_workloads::job_of(workload)["metadata"]["uid"] == job["metadata"]["uid"]
                };
                match kube.find(&workloads, "", is_its).await?.as_ref().map(obstacle) {
                    Some(None) => Next::Run(
                        "noting that it admits jobs",
                        ProbeWork::Mark { digest, api_version },
                    ),
                    Some(Some(reason)) => return Err(self.refusal(&reason)),
                    None => return Err(self.refusal("Kueue has not taken it up")),
                }
            }
        })
    }

    /// The gate keeps its pod from the scheduler, so it starts no node and pulls no image.
    fn job(&self, cx: &Context, config: &ProbeConfig, digest: &str) -> Value {
        let mut labels = cx.call.owner.labels(&Labels::new());
        labels.insert(kueue::QUEUE_LABEL.to_owned(), self.queue.clone());
        let metadata = k8s!(ObjectMeta {
            name: self.job_name(),
            namespace: self.namespace.clone(),
            labels,
            annotations: k8s::map([(PROVED, digest)]),
        });
        let capabilities = k8s!(Capabilities { drop: ["ALL"] });
        let container = k8s!(Container {
            name: "probe",
            image: config.image.clone(),
            resources: k8s::resources(ASKED),
            security_context: k8s!(SecurityContext {
                allow_privilege_escalation: false,
                capabilities
            }),
        });
        let seccomp_profile = k8s!(SeccompProfile { type_: "RuntimeDefault" });
        let pod = k8s!(PodSpec {
            scheduling_gates: [k8s!(PodSchedulingGate { name: "keelway-probe" })],
            restart_policy: "Never",
            automount_service_account_token: false,
            tolerations: Vec::from_iter(
                config.tolerates.then(|| k8s!(Toleration { operator: "Exists" }))
            ),
            security_context: k8s!(PodSecurityContext {
                run_as_non_root: true,
                run_as_user: 65535,
                seccomp_profile
            }),
            containers: [container],
        });
        let template = k8s!(PodTemplateSpec { spec: pod });
        json!(k8s!(Job {
            metadata,
            spec: k8s!(JobSpec { suspend: true, backoff_limit: 0, template })
        }))
    }
}

fn obstacle(workload: &Value) -> Option<String> {
    let waiting = |kind| match manifest::condition(workload, kind, "Kueue has not decided") {
        Health::Starting(reason) => Some(reason),
        _ => None,
    };
    // A namespace's least size for a pod says nothing against its queue.
    waiting("QuotaReserved")
        .or_else(|| waiting("Admitted"))
        .filter(|reason| !kueue::is_for_lack_of_room(reason) && !reason.contains("LimitRange"))
}

/// Whether running work leaves the queue, and its cohort, no room for the probe.
fn is_full(queue: &Value, all: &[Value], admitted: &[Value]) -> bool {
    let cohort =
        |queue: &Value| queue["spec"].get("cohortName").or(queue["spec"].get("cohort")).cloned();
    let is_peer = |other: &&Value| {
        *other == queue || (cohort(other).is_some() && cohort(other) == cohort(queue))
    };
    let peers: Vec<&Value> = all.iter().filter(is_peer).collect();
    let is_theirs = |workload: &&Value| {
        peers.iter().any(|peer| text(peer, "/metadata/name") == user_workloads::queue_of(workload))
    };
    // Only pods with accelerators can use a flavour that has no memory.
    let quotas = || peers.iter().flat_map(|peer| kueue::quotas(peer));
    let is_open =
        |flavor: &str| quotas().any(|(key, amount)| key == (flavor, "memory") && amount > 0.0);
    ASKED.iter().any(|(resource, asked)| {
        let of_it = |(key, amount): (QuotaKey, f64)| {
            (key.1 == *resource && is_open(key.0)).then_some(amount)
        };
        let nominal: f64 = quotas().filter_map(of_it).sum();
        let usage = admitted.iter().filter(is_theirs).flat_map(kueue::usage);
        let used: f64 = usage.filter_map(of_it).sum();
        used > 0.0 && used + quantity_value(asked).unwrap_or(0.0) > nominal
    })
}

fn remove(job: Value) -> Next<ProbeWork> {
    Next::Run("removing the test job", ProbeWork::Remove(job))
}

#[async_trait]
impl Task for Probe {
    const KIND: &'static str = "probe";
    const PERMISSIONS: Permissions = &[
        ("container.jobs", "create delete get update"),
        ("container.thirdPartyObjects", "get list update"),
    ];
    type Config = ProbeConfig;
    type Work = ProbeWork;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &format!("{}.{}", self.namespace, self.queue))
    }

    fn declare(&self) -> Declaration {
        Declaration::in_cluster(&self.cluster)
    }

    async fn check(
        &self,
        cx: &Context,
        config: Option<&ProbeConfig>,
    ) -> Result<TaskState<ProbeWork>, Fault> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else {
            let gone = |_| Err(self.refusal("its cluster does not exist"));
            return config.map_or(Ok(Next::Done.into()), gone);
        };
        let job = kube.get(&self.collection("batch/v1", "Job"), &self.job_name()).await?;
        Ok(TaskState::from(match config {
            _ if job.as_ref().is_some_and(user_workloads::is_going) => {
                Next::Wait("its test job is being deleted".to_owned())
            }
            Some(config) => self.next(cx, config, &kube, job).await?,
            None => job.map_or(Next::Done, remove),
        }))
    }

    async fn run(&self, cx: &Context, work: &ProbeWork) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        match work {
            ProbeWork::Submit(job) => kube.apply(FIELD_MANAGER, job).await?,
            ProbeWork::Mark { digest, api_version } => {
                let patch = json!({"metadata": {"annotations": {PROVED: digest}}});
                kube.merge(&self.collection(api_version, "LocalQueue"), &self.queue, &patch)
                    .await?;
            }
            ProbeWork::Remove(job) => kube.delete(&self.collection("batch/v1", "Job"), job).await?,
        }
        Ok(None)
    }
}
