mod completeness;
mod stacks;

use super::*;
use crate::spec::{self, Capacity, Endpoint, Nodes, ZonePolicy};

const PLATFORM: &str = r#"project_id = "acme-ml"
cluster_name = "lab"
cluster_location = "us-east1"
autopilot_cluster = false
create_network = true
network_name = "lab"
subnetwork_name = "nodes"
"#;

const WORKLOADS: &str = r#"project_id = "acme-ml"
cluster_name = "lab"
cluster_location = "us-east1"
gcs_bucket = "lab-data"
"#;

const MODULE: &str = r#"project_id = "acme-ml"
cluster_name = "lab"
cluster_location = "us-east1"
gcs_bucket = "lab-data"
autopilot_cluster = false
grafana_host = ""
"#;

const A3: &str = r#"project_id = "acme-ml"
resource_prefix = "lab"
region = "us-east4"
node_pools = [{zone = "us-east4-a", node_count = 2}]
"#;

const NEMO: &str = r#"project_id = "acme-ml"
cluster_prefix = "lab"
zone = "us-east4-a"
"#;

fn run(files: &[&str], sets: &[&str]) -> Result<Imported, Vec<Problem>> {
    let source = |(index, text): (usize, &&str)| Source {
        file: format!("{index}.tfvars"),
        bytes: text.as_bytes().to_vec(),
    };
    let sources: Vec<_> = files.iter().enumerate().map(source).collect();
    let sets = sets.iter().map(|set| set.to_string()).collect();
    import(&sources, &Options { sets, ..Options::default() })
}

fn only_problem(files: &[&str], sets: &[&str]) -> String {
    let problems = run(files, sets).unwrap_err();
    assert_eq!(problems.len(), 1, "{problems:#?}");
    problems[0].to_string()
}

fn noted(imported: &Imported, words: &[&str]) -> bool {
    imported.notes.iter().any(|note| words.iter().all(|word| note.contains(word)))
}

#[test]
fn a_platform_prints_short_and_in_field_order() {
    let more = r#"enable_gpu = false
private_cluster = "false"
cluster_labels = {}
all_node_pools_labels = {}
all_node_pools_tags = []
"#;
    let imported = run(&[PLATFORM, more], &[]).unwrap();
    let expected = "\
apiVersion: keelway/v1
name: lab
project: acme-ml
location: us-east1
network:
  subnet: nodes
  routing: global
cluster:
  privateNodes: false
  endpoint: public-ip
  maintenanceStart: 05:00
  addons:
    ray: true
    gcsFuse: true
    managedPrometheus: true
nodePools:
  - name: cpu-pool
    machineType: n1-standard-16
    nodes:
      min: 2
      max: 6
    disk:
      type: pd-standard
    labels:
      cluster_name: lab
      node_pool: cpu-pool
    tags:
      - gke-lab
      - gke-lab-cpu-pool
";
    assert_eq!(imported.yaml, expected);
    assert_eq!(spec::parse("f", expected.as_bytes()).unwrap(), imported.spec);
}

#[test]
fn a_pool_with_gpu_networks_gets_the_latest_driver_unless_the_file_names_another() {
    use crate::spec::Driver;
    for (more, driver) in
        [("", Driver::Latest), (r#", gpu_driver_version = "DEFAULT""#, Driver::Default)]
    {
        let pools = format!(
            r#"gpu_pools = [{{name = "h100", machine_type = "a3-highgpu-8g", node_locations = "us-east1-b"{more}}}]"#
        );
        let imported = run(&[PLATFORM, &pools], &[]).unwrap();
        assert_eq!(imported.spec.node_pools[1].accelerator().unwrap().driver, Some(driver));
    }
}

#[test]
fn counts_per_zone_become_totals() {
    let pools = r#"gpu_pools = [{
  name = "l4", machine_type = "g2-standard-8", preemptible = true
  node_locations = "us-east1-b, us-east1-c,us-east1-d", initial_node_count = 2
}]"#;
    let imported = run(&[PLATFORM, pools], &[]).unwrap();
    let l4 = &imported.spec.node_pools[1];
    assert_eq!((l4.nodes, l4.zones.len()), (Nodes::Fixed(6), 3));
    assert_eq!((l4.zone_policy(), &l4.capacity[0]), (ZonePolicy::Spread, &Capacity::Spot));
    assert_eq!((l4.accelerator().unwrap().model.as_str(), &l4.disk.kind), ("nvidia-l4", &None));
    assert_eq!(imported.spec.cluster.endpoint, Endpoint::Dns);
    assert!(noted(&imported, &["private_cluster", "DNS"]));

    for (location, min) in [("me-west1", 3), ("us-east1-b", 1), ("us-east1-b,us-east1-c", 2)] {
        let spec = run(&[PLATFORM], &[&format!("cluster_location={location}")]).unwrap().spec;
        assert_eq!(spec.node_pools[0].nodes, Nodes::Autoscaled { min, max: min * 3 });
    }
}

#[test]
fn versions_are_kept_unless_retired() {
    let version = |text| run(&[PLATFORM, text], &[]).unwrap().spec.cluster.version;
    assert_eq!(version(""), None);
    assert_eq!(version("kubernetes_version = \"1.28\""), None);
    assert_eq!(version("kubernetes_version = 1.40").as_deref(), Some("1.40"));
    assert_eq!(version(r#"{"kubernetes_version": 1.40}"#).as_deref(), Some("1.40"));
}

#[test]
fn ray_lands_beside_the_platform() {
    let imported = run(&[WORKLOADS, "autopilot_cluster = true\nenable_gpu = true"], &[]).unwrap();
    let spec = &imported.spec;
    assert_eq!((&*spec.name, &**spec.cluster_name()), ("lab-ai-on-gke", "lab"));
    assert!(spec.cluster.existing && spec.storage.buckets[0].existing);
    assert_eq!(&*spec.workspace.as_ref().unwrap().quota["memory"], "10Ti");
    let workers = &spec.ray[0].workers[0];
    assert_eq!((workers.max, workers.gpus, workers.memory.as_deref()), (5, Some(1), Some("32G")));
    assert_eq!(spec.ray[0].labels["ai.gke.io"], "ray");
    assert!(noted(&imported, &["autopilot_cluster", "not used"]));
    assert!(noted(&imported, &["ray_dashboard_add_auth", "off"]));
}

#[test]
fn the_marketplace_prefix_spares_an_existing_cluster() {
    let prefix = "goog_cm_deployment_name=shop";
    let spec = run(&[WORKLOADS], &[prefix]).unwrap().spec;
    assert_eq!((&*spec.name, &**spec.cluster_name()), ("shop", "lab"));
    assert_eq!(spec.namespace(), "shop-ai-on-gke");
    let sets = [prefix, "create_cluster=true", "autopilot_cluster=false", "enable_gpu=true"];
    let spec = run(&[WORKLOADS], &sets).unwrap().spec;
    assert_eq!((&**spec.cluster_name(), spec.network_name()), ("shop-lab", "default"));
    assert_eq!(spec.node_pools[1].nodes, Nodes::Autoscaled { min: 0, max: 6 });
}

#[test]
fn ray_never_takes_the_name_of_the_platform_under_it() {
    let long = format!("cluster_name={}", "c".repeat(40));
    for set in [long.as_str(), "goog_cm_deployment_name=lab"] {
        let spec = run(&[WORKLOADS], &[set]).unwrap().spec;
        assert_ne!(spec.name, *spec.cluster_name());
    }
}

#[test]
fn later_files_and_then_sets_win() {
    let json = r#"{"cluster_name": "second", "cluster_labels": {"team": "a"}}"#;
    let sets =
        ["cluster_labels.cost=7", "cpu_pools.cpu-pool.max_count=5", "gpu_pools[0].spot=true"];
    let spec = run(&[PLATFORM, json], &sets).unwrap().spec;
    assert_eq!((&*spec.name, spec.labels.len()), ("second", 2));
    assert_eq!(spec.node_pools[0].nodes.max(), 10);
    assert_eq!(spec.node_pools[1].capacity, [Capacity::Spot]);
    assert!(only_problem(&[PLATFORM], &["cluster_nmae=a"]).contains("`cluster_name`"));
    assert!(only_problem(&[PLATFORM], &["cpu_pools.9.spot=true"]).contains("no such item"));
}

#[test]
fn a_placeholder_matters_only_where_it_is_used() {
    let problem = only_problem(&[WORKLOADS, "\ncluster_name = \"<name>\""], &[]);
    assert!(problem.starts_with("1.tfvars:2:16: cluster_name:"), "{problem}");
    assert!(problem.contains("--set cluster_name=VALUE"));
    run(&[WORKLOADS, "support_email = \"<email>\""], &[]).unwrap();
}

#[test]
fn a_contradiction_names_the_set_that_mends_it() {
    let iap = "ray_dashboard_domain = \"ray.example.com\"\nray_dashboard_members_allowlist = \"domain:example.com\"";
    let cases = [
        (PLATFORM, "subnetwork_region = \"us-west1\"".to_owned()),
        (WORKLOADS, "ray_dashboard_domain = \"ray.example.com\"".to_owned()),
        (WORKLOADS, format!("{iap}\nray_dashboard_k8s_backend_service_port = 6379")),
    ];
    for (base, more) in cases {
        let problem = only_problem(&[base, &more], &[]);
        let (_, set) = problem.split_once("--set ").expect(&problem);
        run(&[base, &more], &[set.trim_matches('\'')]).expect(&more);
    }
}

#[test]
fn the_specs_rules_point_back_at_the_variable() {
    let more = "subnetwork_cidr = \"10.0.0.0/33\"
cpu_pools = [{
  machine_type = \"e2-small\"
  node_locations = \"us-west1-a\"
}]
project_id = \"<id>\"";
    let problems = run(&[PLATFORM, more], &[]).unwrap_err();
    let found: Vec<_> =
        problems.iter().map(|problem| (problem.line.unwrap(), problem.path.as_str())).collect();
    let expected = [
        (1, "subnetwork_cidr"),
        (2, "cpu_pools[0].name"),
        (4, "cpu_pools[0].node_locations"),
        (6, "project_id"),
    ];
    assert_eq!(found, expected);
    assert!(only_problem(&[WORKLOADS], &["kubernetes_namespace=A_b"]).contains("Kubernetes name"));
}

#[test]
fn mixed_and_unknown_stacks_are_refused() {
    assert!(only_problem(&[PLATFORM, WORKLOADS], &[]).contains("two stacks are mixed"));
    assert!(only_problem(&[NEMO, A3], &[]).contains("two stacks are mixed"));
    assert!(only_problem(&["project_id = \"a\""], &[]).contains("which stack"));
    assert!(only_problem(&[], &[]).contains("which stack"));
    assert!(only_problem(&["a = var.b"], &[]).contains("expression"));
    assert!(only_problem(&["variable \"a\" {}"], &[]).contains("block"));
}

#[test]
fn an_undeclared_name_is_noted() {
    let imported = run(&[PLATFORM, "enable_gpus = false"], &["cpu_pools.0.sopt=true"]).unwrap();
    assert!(noted(&imported, &["enable_gpus", "did you mean `enable_gpu`"]));
    assert!(noted(&imported, &["cpu_pools[0].sopt", "did you mean `spot`"]));
}

#[test]
fn a_client_secret_is_never_repeated() {
    for value in ["\"hunter2\"", "hunter2", "\"hunter2", "[\"<hunter2>\"]", "\"${hunter2}\""] {
        for iap in ["ray_dashboard_add_auth=true", "ray_dashboard_add_auth=false"] {
            let line = format!("ray_dashboard_client_secret = {value}");
            let results = [run(&[WORKLOADS, &line], &[iap]), run(&[WORKLOADS], &[iap, &line])];
            assert!(!format!("{results:?}").contains("hunter2"), "{results:?}");
        }
    }
}

#[test]
fn limits_are_named() {
    let pools = format!("cpu_pools = [{}]", "{},".repeat(101));
    assert!(only_problem(&[PLATFORM, &pools], &[]).contains("limit of 100"));
    let labels = format!("cluster_labels = {{{}}}", "a = 1,".repeat(5_000));
    assert!(only_problem(&[PLATFORM, &labels], &[]).contains("limit of 5000"));
    let nested = format!("a = {}{}", "[".repeat(33), "]".repeat(33));
    assert!(only_problem(&[PLATFORM, &nested], &[]).contains("32 levels"));
}
