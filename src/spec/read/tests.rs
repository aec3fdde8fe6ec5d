use crate::spec::*;

const HEAD: &str = "name: lab\nproject: acme-ml\nlocation: us-central1\n";
const EXAMPLES: [&str; 3] = [
    include_str!("../../../examples/ray-kueue.yaml"),
    include_str!("../../../examples/minimal.yaml"),
    include_str!("../../../examples/existing-cluster.yaml"),
];

fn read(rest: &str) -> Result<Spec, Vec<Problem>> {
    parse("lab.yaml", format!("{HEAD}{rest}").as_bytes())
}

/// Each case must give exactly one problem, at this path and with these words.
fn assert_refused(cases: &[(&str, &str, &str)]) {
    for (text, path, words) in cases {
        let problems = read(text).expect_err(text);
        let [problem] = problems.as_slice() else { panic!("{text}: {problems:#?}") };
        assert_eq!(problem.path, *path, "{text}");
        assert!(problem.to_string().contains(words), "{text}: {problem}");
        assert!(problem.line.is_some() && !problem.remedy.is_empty(), "{text}");
    }
}

#[test]
fn a_printed_spec_reads_back_as_itself() {
    let awkward = format!(
        "{HEAD}labels: {{a: 'no', b: '010', c: 'null', d: '', e: 1e3, 'y': 'true'}}
cluster: {{version: 1.30}}
network: {{existing: true, name: lab}}
workspace: {{quota: {{cpu: 1.50}}}}
nodePools: [{{name: a, machineType: g2-standard-4, nodes: 0, taints: [{{key: k}}], zonePolicy: spread}}]"
    );
    for text in EXAMPLES.into_iter().chain([awkward.as_str()]) {
        let spec = parse("f", text.as_bytes()).unwrap();
        let json = serde_json::to_string(&spec).unwrap();
        for printed in [json, to_yaml(&spec).unwrap(), to_short_yaml(&spec).unwrap()] {
            assert_eq!(parse("f", printed.as_bytes()).as_ref(), Ok(&spec), "{printed}");
        }
    }
}

#[test]
fn the_short_form_has_no_defaults() {
    let spec = read("kueue: {queue: main}\ncluster: {name: lab, channel: regular}").unwrap();
    assert_eq!(
        to_short_yaml(&spec).unwrap(),
        format!("apiVersion: keelway/v1\n{HEAD}kueue: {{}}\n")
    );
}

#[test]
fn every_problem_comes_at_once_in_line_order() {
    let text = "\
name: Lab
location: us-central1
nodePools:
  - name: a
    machinetype: n2-standard-8
    nodes: {min: 3, max: 1}
  - 7
  - name: a
    machineType: n2-standard-8
    autoRepair: maybe
    zones: [europe-west4-a]
tensorboard: {}
";
    let problems = parse("f", text.as_bytes()).unwrap_err();
    let found: Vec<_> =
        problems.iter().map(|problem| (problem.line.unwrap(), problem.path.as_str())).collect();
    let expected = [
        (1, "project"),
        (1, "name"),
        (5, "nodePools[0].machinetype"),
        (6, "nodePools[0].nodes.min"),
        (7, "nodePools[1]"),
        (8, "nodePools[2].name"),
        (10, "nodePools[2].autoRepair"),
        (11, "nodePools[2].zones[0]"),
        (12, "tensorboard"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn values_are_read_as_they_were_meant() {
    let spec = read(
        "deletionProtection: 'True'
cluster: {version: 1.30, channel: STABLE, endpoint: Public_IP}
nodePools:
  - &base {name: a, machineType: n2-standard-8, nodes: '2'}
  - {<<: *base, name: b}
ray: [{name: r, head: {cpu: 2}}]
storage:",
    )
    .unwrap();
    assert!(spec.deletion_protection);
    assert_eq!(spec.cluster.version.as_deref(), Some("1.30"));
    assert_eq!(
        (spec.cluster.channel, spec.cluster.endpoint),
        (Channel::Stable, Endpoint::PublicIp)
    );
    assert_eq!((&*spec.node_pools[1].name, spec.node_pools[1].nodes), ("b", Nodes::Fixed(2)));
    assert_eq!(spec.ray[0].head.cpu.as_deref(), Some("2"));
}

#[test]
fn what_does_not_fit_the_schema_is_refused() {
    let pools = format!("nodePools: [{}]", "{name: a, machineType: e2-small},".repeat(101));
    assert_refused(&[
        ("kueue:", "kueue", "kueue: {}"),
        ("tensorboard: null", "tensorboard", "no value"),
        ("deletionProtection:", "deletionProtection", "true or false"),
        ("name: other", "name", "first is on line 1"),
        ("nodepool: []", "nodepool", "did you mean `nodePools`"),
        ("cluster: {channel: stabel}", "cluster.channel", "did you mean `stable`"),
        ("cluster: {name: My_Lab}", "cluster.name", "write my-lab"),
        ("ray: {name: r}", "ray", "a list"),
        ("ray: [{name: r, workers: [{max: 0}]}]", "ray[0].workers[0].max", "from 1 to"),
        ("ray: [{name: r, head: {memory: 8GB}}]", "ray[0].head.memory", "write 8G"),
        (&pools, "nodePools", "limit of 100"),
    ]);
}

#[test]
fn team_rules() {
    let pools = "kueue: {}\nnodePools: [{name: l4, machineType: g2-standard-24}, {name: cpu, machineType: n2-standard-8}, {name: tpu, machineType: ct6e-standard-4t, topology: 4x4}]";
    let teams = |list: &str| format!("{pools}\nteams: [{list}]");
    assert_refused(&[
        ("teams: [{name: a}]", "teams", "through Kueue"),
        (&teams("{name: a}, {name: a}"), "teams[1].name", "already used"),
        (&teams("{name: a}, {name: b, namespace: a}"), "teams[1].namespace", "another team's"),
        (&teams("{name: kube-system}"), "teams[0].name", "the cluster's own"),
        (&teams("{name: a, members: [a@example.com]}"), "teams[0].members[0]", "not a member"),
        (&teams("{name: a, quota: {l5: 1}}"), "teams[0].quota.l5", "no pool is named"),
        (&teams("{name: a, quota: {cpu: 1}}"), "teams[0].quota.cpu", "no GPUs or TPUs"),
        (&teams("{name: a, quota: {tpu: 8}}"), "teams[0].quota.tpu", "cannot be divided"),
        (
            &teams("{name: a, quota: {l4: 2}}, {name: b, quota: {l4: 1}}"),
            "teams[1].quota.l4",
            "come to 3",
        ),
        ("storage: {buckets: [{name: abc, teams: [a]}]}", "storage.buckets[0].teams[0]", "no team"),
        (
            "kueue: {version: v0.15.0}\nteams: [{name: a}]\nray: [{name: r, team: a}]",
            "ray[0].team",
            "cannot queue the pods",
        ),
        ("expiry: {after: 0s}", "expiry.after", "no time at all"),
        ("expiry: {after: 3w}", "expiry.after", "duration"),
    ]);
}

#[test]
fn cluster_rules() {
    assert_refused(&[
        ("cluster: {existing: true, version: '1.35'}", "cluster.version", "new cluster"),
        ("cluster: {existing: true}\nnetwork: {name: n}", "network", "new cluster"),
        ("cluster: {version: latest}", "cluster.version", "GKE version"),
        ("network: {existing: true}", "network.name", "needs its name"),
        ("network: {existing: true, name: n, cidr: 10.0.0.0/20}", "network.cidr", "already"),
        ("network: {cidr: 10.0.0.1/20}", "network.cidr", "write 10.0.0.0/20"),
        ("network: {cidr: 10.0.0.0/30}", "network.cidr", "/8 to /29"),
        ("network: {subnet: Main}", "network.subnet", "lower-case"),
        ("cluster: {authorizedNetworks: [8.8.8.0/24]}", "cluster.authorizedNetworks[0]", "public"),
        ("cluster: {addons: {ray: false}}\nray: [{name: r}]", "cluster.addons.ray", "needs it"),
        ("labels: {keelway-uid: a}", "labels.keelway-uid", "reserved"),
        ("labels: {team: Vision}", "labels.team", "lower-case"),
        ("state: /tmp/state", "state", "gs://BUCKET"),
    ]);
    read("cluster: {endpoint: public-ip, authorizedNetworks: [8.8.8.0/24]}").unwrap();
    read("cluster: {authorizedNetworks: [10.1.0.0/16]}\nstate: gs://acme/a/b/").unwrap();
}

#[test]
fn pool_rules() {
    let pool = |machine, rest| format!("nodePools: [{{name: a, machineType: {machine}, {rest}}}]");
    let two_zones = "nodes: 3, zones: [us-central1-a, us-central1-b]";
    let t4 = "accelerator: {type: nvidia-tesla-t4, count: 1}";
    let long = format!("nodePools: [{{name: {}, machineType: e2-small}}]", "a".repeat(40));
    let system = "nodePools: [{name: system, machineType: e2-small, capacity: [spot]}]";
    assert_refused(&[
        (&pool("e2-small", two_zones), "nodePools[0].nodes", "such as 4"),
        (&pool("e2-small", t4), "nodePools[0].accelerator", "cannot have GPUs"),
        (&pool("g2-standard-24", t4), "nodePools[0].accelerator", "2 x nvidia-l4"),
        (&pool("g2-standard-25", ""), "nodePools[0].machineType", "which GPUs"),
        (&pool("g2-standard-4", "disk: {type: pd-standard}"), "nodePools[0].disk.type", "G2"),
        (&pool("e2-small", "taints: [{key: 'a b'}]"), "nodePools[0].taints[0].key", "key"),
        (&pool("e2-small", "tags: [A]"), "nodePools[0].tags[0]", "lower-case"),
        (&long, "nodePools[0].name", "39"),
        (system, "nodePools[0].name", "its own `system`"),
    ]);
    read(&pool("g2-standard-4", two_zones)).unwrap();
    read(&pool("n1-standard-8", t4)).unwrap();
    read("nodePools: [{name: system, machineType: e2-small}]").unwrap();
}

#[test]
fn workload_and_storage_rules() {
    let workers = |groups| {
        format!(
            "nodePools: [{{name: l4, machineType: g2-standard-24}}]\nray: [{{name: r, workers: [{groups}]}}]"
        )
    };
    let volume = |rest| format!("storage: {{volumes: [{{name: v, {rest}}}]}}");
    let outside = format!("{}\ntensorboard: {{logDir: a/../..}}", volume("size: 1Ti"));
    assert_refused(&[
        (&workers("{pool: l5, max: 1}"), "ray[0].workers[0].pool", "did you mean `l4`"),
        (&workers("{pool: l4, gpus: 3, max: 1}"), "ray[0].workers[0].gpus", "has 2"),
        (&workers("{name: head, max: 1}"), "ray[0].workers[0].name", "head"),
        (&workers("{max: 1}, {max: 2}"), "ray[0].workers[1].name", "already used"),
        (&workers("{max: 1, memory: 16}"), "ray[0].workers[0].memory", "unit"),
        ("ray: [{name: r, workers: [{gpus: 1, max: 1}]}]", "ray[0].workers[0].gpus", "no pool"),
        ("ray: [{name: r, version: 2.49}]", "ray[0].version", "Ray release"),
        ("kueue: {version: v0.5.2}", "kueue.version", "v0.8.0"),
        ("workspace: {namespace: kube-system}", "workspace.namespace", "reserved"),
        ("workspace: {account: {name: ray}}", "workspace.account.name", "6 to 30"),
        ("workspace: {account: {existing: true}}", "workspace.account.name", "needs its name"),
        ("storage: {buckets: [{name: my-google-data}]}", "storage.buckets[0].name", "google"),
        (&volume("size: 1Ti, tier: basic-ssd"), "storage.volumes[0].size", "2560Gi"),
        (&outside, "tensorboard.logDir", "relative"),
    ]);
    read(&volume("size: 2.5Ti, tier: basic-ssd")).unwrap();
    read("kueue: {version: v0.10.0}").unwrap();
    read("cluster: {existing: true}\nray: [{name: r, workers: [{pool: p, gpus: 8, max: 1}]}]")
        .unwrap();
}

#[test]
fn a_bad_value_causes_no_follow_on_problem() {
    let ray = "ray: [{name: r, workers: [{pool: gpu, gpus: 1, max: 1}]}]";
    let with_ray = |text| format!("{text}\n{ray}");
    assert_refused(&[
        (&with_ray("cluster: {existing: maybe}"), "cluster.existing", "true or false"),
        (&with_ray("nodePool: [{name: gpu}]"), "nodePool", "nodePools"),
        (
            &with_ray("nodePools: [{name: GPU, machineType: g2-standard-4}]"),
            "nodePools[0].name",
            "gpu",
        ),
        (&with_ray("nodePools: [{name: gpu}]"), "nodePools[0].machineType", "required"),
        ("storage: [a]\ntensorboard: {}", "storage", "mapping"),
    ]);
}

#[test]
fn another_kind_of_file_is_named() {
    let cause = |text: &str| parse("f", text.as_bytes()).unwrap_err()[0].to_string();
    assert!(cause("# nothing\n").contains("empty"));
    assert!(cause("- a\n").contains("a list"));
    assert!(cause("project_id = \"acme-ml\"\n").contains("keelway import"));
}

#[test]
fn network_and_mode_rules() {
    let shared = "network: {existing: true, name: n, project: acme-host";
    let a3 = "nodePools: [{name: a, machineType: a3-highgpu-8g}]";
    assert_refused(&[
        ("network: {project: acme-host}", "network.project", "existing: true"),
        (&format!("{shared}}}"), "cluster.podRange", "Shared VPC"),
        (
            &format!("{shared}, nat: true}}\ncluster: {{podRange: p}}"),
            "network.nat",
            "never changes",
        ),
        (
            "network: {secondaryRanges: [{name: p, cidr: 10.128.0.0/14}]}",
            "network.secondaryRanges[0].cidr",
            "overlaps",
        ),
        (&format!("network: {{cidr: 10.2.0.0/16}}\n{a3}"), "network.cidr", "a GPU network"),
        ("cluster: {controlPlaneCidr: 172.16.0.0/24}", "cluster.controlPlaneCidr", "/28"),
        ("cluster: {mode: none}\nkueue: {}", "kueue", "needs a cluster"),
        (&format!("cluster: {{mode: autopilot}}\n{a3}"), "nodePools", "Autopilot"),
        ("cluster: {membership: m}", "cluster.membership", "existing"),
        ("cluster: {nodeAccount: me@example.com}", "cluster.nodeAccount", "email"),
    ]);
}

#[test]
fn accelerator_rules() {
    let pool = |machine, rest| format!("nodePools: [{{name: a, machineType: {machine}, {rest}}}]");
    let (tpu, a3) = ("ct6e-standard-4t", "a3-highgpu-8g");
    assert_refused(&[
        (&pool(tpu, "topology: 3x3"), "nodePools[0].topology", "cannot form"),
        (&pool(tpu, "topology: 4x4, nodes: 1"), "nodePools[0].nodes", "4 nodes"),
        (&pool(a3, "topology: 4x4"), "nodePools[0].topology", "only TPU"),
        (&pool(a3, "zonePolicy: spread"), "nodePools[0].zonePolicy", "share a zone"),
        (&pool(a3, "placement: {existing: true}"), "nodePools[0].placement", "its name"),
        (&pool(a3, "capacity: [queued], nodes: 1"), "nodePools[0].nodes", "from zero"),
        (&pool(a3, "capacity: []"), "nodePools[0].capacity", "empty"),
        (&pool(a3, "capacity: [spot, spot]"), "nodePools[0].capacity[1]", "twice"),
        (&pool(a3, "capacity: [queued, spot]"), "nodePools[0].capacity[1]", "never be tried"),
        (&pool(a3, "capacity: [reservation]"), "nodePools[0].capacity[0]", "project, reservation"),
        (
            &pool(a3, "capacity: [{reservation: a/b}]"),
            "nodePools[0].capacity[0].reservation",
            "`project`",
        ),
        (&pool(a3, "capacityTimeout: 20"), "nodePools[0].capacityTimeout", "20m"),
        (&pool("e2-small", "capacity: [{reservation: r}]"), "nodePools[0].capacity[0]", "one zone"),
        (&pool("a4x-highgpu-4g", "nodes: 19"), "nodePools[0].nodes", "18 nodes"),
        (&pool("tpu9-standard-4t", ""), "nodePools[0].machineType", "which TPUs"),
        (&pool(a3, "localSsds: {count: 2}"), "nodePools[0].localSsds.count", "16"),
        (&pool("e2-small", "gpuNetworks: true"), "nodePools[0].gpuNetworks", "NICs"),
        (&pool("e2-small", "autoUpgrade: false"), "nodePools[0].autoUpgrade", "channel"),
        ("ray: [{name: r, workers: [{tpus: 4, max: 1}]}]", "ray[0].workers[0].tpus", "no pool"),
    ]);
    assert_eq!(read(&pool(tpu, "topology: 4x4")).unwrap().node_pools[0].nodes, Nodes::Fixed(4));
    let workers = "ray: [{name: r, workers: [{accelerator: tpu7x, tpus: 4, max: 1}]}]";
    read(&format!("{}\n{workers}", pool("tpu7x-standard-4t", "nodes: 1"))).unwrap();
}

#[test]
fn a_fact_without_a_primary_source_only_warns() {
    for (rest, warning) in [
        (
            "machineType: a2-ultragpu-1g, accelerator: {type: nvidia-tesla-a100, count: 1}",
            "believed",
        ),
        ("machineType: g2-standard-4, accelerator: {type: nvidia-l4, count: 2}", "believed"),
        (
            "machineType: tpu9-standard-4t, topology: 2x2x4, accelerator: {type: tpu9, count: 4}",
            "does not know",
        ),
    ] {
        let spec = read(&format!("nodePools: [{{name: a, {rest}}}]")).unwrap();
        assert!(spec.warnings().concat().contains(warning), "{rest}");
        assert_eq!(spec.node_pools[0].nodes.max(), if rest.contains("tpu9") { 4 } else { 1 });
    }
}

#[test]
fn iap_rules_never_repeat_a_pasted_secret() {
    let iap = |rest| format!("ray: [{{name: r, iap: {{domain: r.example.com, {rest}}}}}]");
    let site = |name, rest| {
        format!(
            "{{name: {name}, iap: {{domain: {name}.example.com, members: ['domain:example.com'], {rest}}}}}"
        )
    };
    let twins = format!("ray: [{}, {}]", site("a", "names: {ingress: b-iap}"), site("b", ""));
    let pasted = iap(
        "members: ['domain:example.com'], client: {id: 1.apps.googleusercontent.com, secret: hunter2}",
    );
    assert_refused(&[
        (&iap("members: []"), "ray[0].iap.members", "nobody"),
        (&iap("members: [allUsers]"), "ray[0].iap.members[0]", "user:EMAIL"),
        (&twins, "ray[1].iap.names.ingress", "already used"),
        (&iap(""), "ray[0].iap.members", "required"),
        (&pasted, "ray[0].iap.client.secret", "Secret Manager"),
    ]);
    assert!(!format!("{:?}", read(&pasted)).contains("hunter2"));
}

#[test]
fn a_file_restates_the_spec_that_the_released_build_stored_for_it() {
    let read = |driver: &str, more: &str| {
        let text = format!(
            "{{name: a, project: acme-ml, location: us-central1-a, nodePools: [{{name: h100, \
             machineType: a3-highgpu-8g, capacity: [{{reservation: r}}], {more}\
             accelerator: {{type: nvidia-h100-80gb, count: 8{driver}}}}}]}}"
        );
        crate::spec::parse("f", text.as_bytes()).unwrap()
    };
    let mut stored = read(", driver: default", "secureBoot: false, ");
    stored.node_pools[0].upgrade = None;
    assert!(stored.is_restated_by(&read("", "")));
    assert!(!stored.is_restated_by(&read(", driver: latest", "")));
    assert!(!stored.is_restated_by(&read("", "secureBoot: true, ")));
    assert!(!stored.is_restated_by(&read("", "nodes: 2, ")));
}
