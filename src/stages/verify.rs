//! Waits until everything that starts slowly works, probes the queues, and publishes what jobs need and the outputs.

use std::time::Duration;

use super::definition::Resources;
use super::parts::web::Web;
use super::parts::{iap, images, monitoring, priorities, teams};
use super::queues::{supplies, topology};
use super::{Definition, Duty, Inputs, manifests, node_pools, profiles, ray, storage, tensorboard};
use crate::events::Milestone;
use crate::record::{
    ClusterOutput, NetworkOutput, Outputs, ServiceOutput, TeamOutput, WorkspaceOutput,
};
use crate::resources::google::cluster::{ADDRESS, HAS_PRIVATE_NODES, REACHED_BY, SUPPORT};
use crate::resources::kubernetes::object::{Object, ObjectKind};
use crate::resources::tasks::probe::{Probe, ProbeConfig};
use crate::resources::{Desired, Kind};
use crate::spec::printable::shell_word;
use crate::spec::{Endpoint, Iap};

pub const STAGE: Definition = Definition {
    waits_for: &[Milestone::RayReady, Milestone::TensorboardReady],
    emits: Milestone::DeploymentReady,
    deadline: Duration::from_mins(45),
    resources: Resources::OfSpec(|inputs| {
        [profiles::desired(inputs), manifests::desired(inputs), probes(inputs)].concat()
    }),
    // What was dropped but still in use when the removals ran goes here.
    duties: &[Duty::AwaitAll, Duty::Remove],
    on_done: |record| {
        let inputs = Inputs::of(record);
        let (outputs, warnings) = (outputs(&inputs), warnings(&inputs));
        record.outputs = outputs;
        record.warnings.extend(warnings);
    },
};

/// An adopted queue is left as it was found, whatever it admits.
fn probes(inputs: &Inputs) -> Vec<Desired> {
    let Some(kueue) = &inputs.spec.kueue else { return Vec::new() };
    let probe = |tenant: &Inputs, queue: &str, tolerates: bool| {
        let (cluster, namespace) = (inputs.cluster(), tenant.namespace_name().to_owned());
        let probe = Probe { cluster, namespace, queue: queue.to_owned() };
        let desired = Desired::task(
            &probe,
            &ProbeConfig { tolerates, image: inputs.spec.image(images::PROBE) },
        )
        .within(inputs.cluster().id());
        desired.needs([tenant.object_id(ObjectKind::LocalQueue, queue)])
    };
    let own =
        inputs.tenants().filter(|tenant| !tenant.is_adopted(ObjectKind::LocalQueue, &kueue.queue));
    let by_topology = topology::local_queue(inputs).map(|queue| probe(inputs, &queue, true));
    own.map(|tenant| probe(&tenant, &kueue.queue, false)).chain(by_topology).collect()
}

/// What does not work yet, and holds up nothing else.
fn warnings(inputs: &Inputs) -> Vec<String> {
    let pending = |(site, published): (&str, &Iap)| {
        let status = iap::certificate(inputs, site, published).filter(|state| state != "Active")?;
        let (url, address) = (iap::url(inputs, site, published), iap::ip(inputs, site)?);
        Some(format!(
            "the certificate of {url} is {status}; it is issued once that domain points at {address}"
        ))
    };
    let queued = inputs.spec.ray.iter().filter_map(|ray| {
        let ray = inputs.object(ObjectKind::RayCluster, None, &ray.name);
        Some(format!(
            "{} is not running, as {}",
            ray.id(),
            Object::QUEUED.of(&ray, inputs.inventory)?
        ))
    });
    inputs.spec.published().into_iter().filter_map(pending).chain(queued).collect()
}

fn teams(inputs: &Inputs) -> Vec<TeamOutput> {
    let output = |tenant: Inputs| {
        Some(TeamOutput {
            name: tenant.team?.name.to_string(),
            workspace: workspace(&tenant),
            quota: supplies::accelerators_of(&tenant),
            logs: teams::logs(&tenant).map(|logs| logs.view(&inputs.owner.uid)),
        })
    };
    inputs.tenants().filter_map(output).collect()
}

fn workspace(inputs: &Inputs) -> WorkspaceOutput {
    WorkspaceOutput {
        namespace: inputs.namespace_name().to_owned(),
        google_service_account: inputs.workload_account().email(),
        service_account: inputs.kubernetes_account(),
    }
}

fn outputs(inputs: &Inputs) -> Outputs {
    let (spec, network) = (inputs.spec, inputs.network());
    let service = |name: &str, service: String, port: u16, published: &Option<Iap>| ServiceOutput {
        name: name.to_owned(),
        namespace: None,
        service,
        port,
        url: published.as_ref().map(|published| iap::url(inputs, name, published)),
        address: published.as_ref().and(iap::ip(inputs, name)).map(|ip| ip.to_string()),
    };
    let web =
        |web: Web, iap: &Option<Iap>| service(web.name, web.name.to_owned(), web.service_port, iap);
    let heads = spec.ray.iter().map(|ray| ServiceOutput {
        namespace: inputs.of_team(ray.team.as_ref()).team.map(|team| team.namespace().to_owned()),
        ..service(&ray.name, ray::head_service(inputs, ray), ray::DASHBOARD_PORT, &ray.iap)
    });
    let registries = spec.storage.registries.iter().map(|asked| storage::registry(inputs, asked));
    Outputs {
        network: (!spec.cluster.existing).then(|| NetworkOutput {
            project: network.project,
            name: network.name,
            subnet: spec.subnet_name().to_owned(),
        }),
        cluster: spec.has_cluster().then(|| cluster(inputs)),
        workspace: spec.has_workspace().then(|| workspace(inputs)),
        teams: teams(inputs),
        priority_classes: priorities::of_jobs(inputs).into_iter().map(|(name, _)| name).collect(),
        queue: spec.kueue.as_ref().map(|kueue| kueue.queue.clone()),
        topology_queue: topology::local_queue(inputs),
        ray: heads.collect(),
        tensorboard: spec
            .tensorboard
            .as_ref()
            .map(|tensorboard| web(tensorboard::WEB, &tensorboard.iap)),
        grafana: spec
            .monitoring
            .grafana
            .as_ref()
            .map(|grafana| web(monitoring::GRAFANA, &grafana.iap)),
        gpu_dashboard: spec
            .monitoring
            .gpu_dashboard
            .then(|| monitoring::gpu_dashboard(inputs).url()),
        registries: registries.map(|registry| registry.image_prefix()).collect(),
        buckets: spec.storage.buckets.iter().map(|bucket| bucket.name.clone()).collect(),
        volumes: spec.storage.volumes.iter().map(|volume| volume.name.to_string()).collect(),
    }
}

fn cluster(inputs: &Inputs) -> ClusterOutput {
    let (spec, cluster) = (inputs.spec, inputs.cluster());
    let address = ADDRESS.of(&cluster, inputs.inventory);
    let direct = |flag: &str| {
        format!(
            "clusters get-credentials {} --location {} --project {}{flag}",
            cluster.name, cluster.location, cluster.project
        )
    };
    // An adopted cluster may have closed the one that the spec prefers.
    let endpoint = REACHED_BY.of(&cluster, inputs.inventory).map(|endpoint| endpoint.0);
    let existing = inputs.choices.existing_cluster.as_ref().map(|cluster| cluster.endpoint);
    let command = match existing.or(endpoint).unwrap_or(spec.cluster.endpoint) {
        Endpoint::Dns => direct(" --dns-endpoint"),
        Endpoint::PrivateIp => direct(" --internal-ip"),
        Endpoint::PublicIp => direct(""),
        Endpoint::Gateway => {
            format!(
                "fleet memberships get-credentials {}",
                shell_word(address.as_ref().unwrap_or(&cluster.name))
            )
        }
    };
    let pools = node_pools::shapes(inputs);
    ClusterOutput {
        private_nodes: HAS_PRIVATE_NODES.of(&cluster, inputs.inventory) == Some(true),
        support: SUPPORT.of(&cluster, inputs.inventory).map(|support| support.0),
        exclusions: (spec
            .cluster
            .maintenance
            .iter()
            .flat_map(|maintenance| &maintenance.exclusions))
        .map(|exclusion| (exclusion.name.to_string(), exclusion.until.to_string()))
        .collect(),
        endpoint: address,
        node_account: spec.has_nodes().then(|| inputs.node_account().email()),
        gpus: pools
            .iter()
            .map(|pool| u64::from(pool.gpu_count()) * u64::from(pool.max_nodes))
            .sum(),
        get_credentials: format!("gcloud container {command}"),
        name: cluster.name,
        location: cluster.location,
    }
}
