//! Where a Ray cluster's pods run, and how large each is.

use crate::catalog::{self, NodeTraits};
use crate::record::PoolShape;
use crate::resources::kubernetes::k8s;
use crate::spec::{FuseSidecar, Labels, Quantity, RayHead, RayWorkers};
use crate::stages::parts::allocatable::allocatable;
use crate::stages::parts::pods::{self, GPU, POOL_LABEL, TPU};
use crate::stages::queues::supplies;
use crate::stages::{Inputs, node_pools};

/// Of a worker's share of its accelerator node. The rest is for GKE's own pods and the bucket sidecar.
const WORKER_PERCENT: u64 = 75;
const AUTOPILOT_GPU: &str = "nvidia-l4";
const AUTOPILOT_TPU: &str = "tpu-v5-lite-podslice";

pub struct Placement {
    pub cpu: String,
    pub memory: String,
    pub ephemeral_storage: Option<Quantity>,
    pub fuse_sidecar: FuseSidecar,
    /// None for any untainted node.
    pub pool: Option<PoolShape>,
    /// The resource, and how many.
    pub accelerators: Option<(&'static str, u32)>,
    /// Pods in each replica: more than one only for a TPU slice.
    pub hosts: u32,
    pub selector: Labels,
    pub tolerations: Vec<k8s::Toleration>,
    /// Why no node is of the kind that such a pod needs.
    pub misfit: Option<String>,
}

impl Placement {
    fn anywhere(
        cpu: &str,
        memory: &str,
        ephemeral_storage: &Option<Quantity>,
        sidecar: &FuseSidecar,
    ) -> Self {
        Self {
            cpu: cpu.to_owned(),
            memory: memory.to_owned(),
            ephemeral_storage: ephemeral_storage.clone(),
            fuse_sidecar: sidecar.clone(),
            pool: None,
            accelerators: None,
            hosts: 1,
            selector: Labels::new(),
            tolerations: Vec::new(),
            misfit: None,
        }
    }

    pub fn of_head(head: &RayHead) -> Self {
        let (cpu, memory) =
            (head.cpu.as_deref().unwrap_or("1"), head.memory.as_deref().unwrap_or("6Gi"));
        Self::anywhere(cpu, memory, &head.ephemeral_storage, &head.fuse_sidecar)
    }

    pub fn of(inputs: &Inputs, group: &RayWorkers) -> Self {
        let mut this = Self::anywhere("2", "4Gi", &group.ephemeral_storage, &group.fuse_sidecar);
        let gpus = group.gpus.filter(|count| *count > 0).map(|count| (GPU, count));
        this.accelerators = gpus.or(group.tpus.map(|chips| (TPU, chips)));
        if inputs.is_autopilot() {
            this.on_autopilot(group);
            this.resize(group);
            return this;
        }
        // A queued pool comes last, and only so that the refusal can name it.
        let suitable = node_pools::shapes(inputs).into_iter().filter(|pool| suits(pool, group));
        let quotas = supplies::accelerators_of(inputs);
        let pool =
            suitable.min_by_key(|pool| (pool.queued, quotas.get(pool.stated_name()) == Some(&0)));
        match (&pool, &group.pool, this.accelerators) {
            (Some(pool), ..) => this.on_pool(inputs, group, pool),
            (None, Some(name), _) => {
                this.misfit = Some(format!("the cluster has no pool called {name}"))
            }
            (None, None, Some((resource, count))) => {
                let kind = group.accelerator.as_deref().unwrap_or(resource);
                this.misfit = Some(format!("no pool has nodes with {count} of {kind}"));
            }
            (None, None, None) => {}
        }
        this.resize(group);
        Self { pool, ..this }
    }

    fn resize(&mut self, group: &RayWorkers) {
        group.cpu.iter().for_each(|cpu| self.cpu = cpu.to_string());
        group.memory.iter().for_each(|memory| self.memory = memory.to_string());
    }

    fn select(&mut self, key: &str, value: &str) {
        self.selector.insert(format!("cloud.google.com/{key}"), value.to_owned());
    }

    /// GKE refuses a TPU pod that does not select both its type and its topology.
    fn on_slice(&mut self, tpus: catalog::Tpus, topology: Option<&str>) {
        let topology = topology.unwrap_or(tpus.single_host());
        self.select("gke-tpu-accelerator", &tpus.model);
        self.select("gke-tpu-topology", topology);
        match tpus.hosts(topology) {
            Some(hosts) => self.hosts = hosts,
            None => {
                self.misfit = Some(format!(
                    "nodes with {} chips of {} cannot form {topology}",
                    tpus.chips, tpus.model
                ))
            }
        }
    }

    fn on_pool(&mut self, inputs: &Inputs, group: &RayWorkers, pool: &PoolShape) {
        // A worker takes whichever of its pool's slices is free, and a team's any of the equal ones.
        let roams = |other: &PoolShape| {
            let is_equal = inputs.team.is_some()
                && group.pool.is_none()
                && supplies::share_a_flavor(other, pool);
            other.name != pool.name && (is_equal || other.stated_name() == pool.stated_name())
        };
        if !node_pools::shapes(inputs).iter().any(roams) {
            self.selector.insert(POOL_LABEL.to_owned(), pool.name.clone());
        }
        self.tolerations =
            pool.taints.iter().map(pods::toleration).chain(pods::arm_toleration(pool)).collect();
        let (resource, on_node) =
            pool.tpus().map_or((GPU, pool.gpu_count()), |tpus| (TPU, tpus.chips));
        let (asked, count) = self.accelerators.unwrap_or((resource, group.gpus.unwrap_or(on_node)));
        if let Some(tpus) = pool.tpus() {
            self.on_slice(tpus, pool.topology.as_deref());
        }
        if pool.queued {
            self.misfit = Some(queued_pool(inputs, &pool.name));
        } else if asked != resource || count > on_node || (resource == TPU && count != on_node) {
            self.misfit = Some(format!(
                "a worker asks for {count} of {asked}, but a node of pool {} has {on_node} of {resource}",
                pool.name
            ));
        }
        if on_node > 0 {
            self.tolerations.push(pods::accelerator_toleration(resource));
        }
        if count > 0 && on_node > 0 {
            // Of the machine alone, or a setting that changes in place would resize the workers.
            let node =
                allocatable(inputs, &PoolShape { traits: NodeTraits::default(), ..pool.clone() });
            let share =
                |all: u64| all * WORKER_PERCENT / 100 * u64::from(count) / u64::from(on_node);
            // Ray counts whole cores.
            self.cpu = (share(node.millicpus) / 1000).max(1).to_string();
            self.memory = format!("{}Gi", (share(node.memory_mib) / 1024).max(1));
            self.accelerators = Some((asked, count));
        }
    }

    /// Autopilot makes the node that the selectors describe, and adds the tolerations itself.
    fn on_autopilot(&mut self, group: &RayWorkers) {
        let kind = group.accelerator.as_deref();
        match self.accelerators {
            _ if group.pool.is_some() => {
                self.misfit = Some("an Autopilot cluster has no pools".into())
            }
            Some((TPU, chips)) => {
                match catalog::tpus_of_model(kind.unwrap_or(AUTOPILOT_TPU), chips) {
                    Some(tpus) => self.on_slice(tpus, group.topology.as_deref()),
                    None => {
                        self.misfit = Some(format!(
                            "no node has {chips} chips of {}",
                            kind.unwrap_or(AUTOPILOT_TPU)
                        ))
                    }
                }
            }
            Some(_) => self.select("gke-accelerator", kind.unwrap_or(AUTOPILOT_GPU)),
            None => {}
        }
    }
}

/// Why no Ray pod runs on this pool.
pub fn queued_pool(inputs: &Inputs, name: &str) -> String {
    let mut pools = inputs.spec.node_pools.iter();
    match pools.any(|pool| *pool.name == *name && pool.capacity.len() > 1) {
        true => format!(
            "pool {name} may fall back to queued, and Ray's autoscaler cannot start a queued pool"
        ),
        false => format!("Ray's autoscaler cannot start the queued pool {name}"),
    }
}

fn suits(pool: &PoolShape, group: &RayWorkers) -> bool {
    let fits =
        |desired: &Option<String>, has: &str| desired.as_ref().is_none_or(|wanted| wanted == has);
    match (&group.pool, &pool.gpus, pool.tpus()) {
        (Some(name), ..) => *pool.stated_name() == **name,
        (None, _, Some(tpus)) => {
            group.tpus == Some(tpus.chips)
                && fits(&group.accelerator, &tpus.model)
                && fits(&group.topology, pool.topology.as_deref().unwrap_or(tpus.single_host()))
        }
        (None, Some(gpus), None) => {
            group.gpus.is_some_and(|count| (1..=gpus.count).contains(&count))
                && fits(&group.accelerator, &gpus.model)
        }
        (None, None, None) => false,
    }
}
