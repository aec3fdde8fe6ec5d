//! Our pods beside xpk's, and under the real torchrun and JAX. These are large, and run on request.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, Shell, part, repo, text, with};
use crate::jobs::user::{FOR_EVER, User, template};
use crate::jobs::{families, local};
use crate::shares::jobs::Team;

/// Our pool, and xpk's flags for the same job.
const DEVICES: [(&str, &str); 11] = [
    ("high", "--device-type=h100-80gb-8 --num-nodes=2"),
    ("mega", "--device-type=h100-mega-80gb-8 --num-nodes=2"),
    ("ultra", "--device-type=h200-141gb-8 --num-nodes=2"),
    ("a4", "--device-type=b200-8 --num-nodes=2"),
    ("l4", "--device-type=l4-1 --num-nodes=2"),
    ("v5e", "--tpu-type=v5litepod-16"),
    ("v5p", "--tpu-type=v5p-16"),
    ("v6e", "--tpu-type=v6e-16 --num-slices=2"),
    ("v7x", "--tpu-type=tpu7x-2x2x2"),
    ("a4x", "--device-type=gb200-4 --num-nodes=2"),
    ("v4", "--tpu-type=v4-16"),
];

/// The pools that it is about, a pattern for the difference, and its reason.
const REASONS: [(&str, &str, &str); 12] = [
    (
        "",
        "^xpk: main is privileged",
        "GKE needs that for neither GPUs nor TPUs, and it would give the job its node",
    ),
    ("", "^ours: main mounts csi at /data", "the team's bucket"),
    (
        "",
        "^ours: selects iam.gke.io/gke-metadata-server-enabled",
        "elsewhere the pod would act as the node",
    ),
    (
        "",
        "^ours: selects cloud.google.com/gke-(nodepool|accelerator)=",
        "the pod's networks and size are one pool's",
    ),
    (
        "l4",
        "^xpk: selects cloud.google.com/gke-(nodepool|accelerator)=",
        "the same, as an affinity for its own pool's name",
    ),
    ("l4", "^ours: main mounts memory at /dev/shm", "xpk has the volume and does not mount it"),
    (
        "l4 v4 v5e v5p v6e v7x",
        "^xpk: has the host's network",
        "teams' network policies do not hold there. Between TPU slices it is faster",
    ),
    (
        "a4x v7x",
        "^xpk: selects cloud.google.com/placement-policy-name",
        "that is for pools that GKE makes on demand, and ours exists",
    ),
    ("high", "^ours: main may IPC_LOCK", "Google's recipe has it in place of privilege"),
    (
        "high",
        "/run/tcpx",
        "the sockets are in the pod's own volume, so the job's /tmp is not the node's",
    ),
    (
        "mega",
        "mounts /home/kubernetes/bin/nvidia(/lib64)? at",
        "Google's recipe for the pinned plugin mounts only the libraries",
    ),
    (
        "a4x",
        "^ours: main claims",
        "xpk makes no compute domain, and so has no NVLink between nodes",
    ),
];

fn facts(pod: &Value) -> BTreeSet<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let (spec, mut facts) = (&pod["spec"], BTreeSet::new());
    let sidecars = list(&spec["initContainers"])
        .into_iter()
        .map(|each| (text(&each["name"]).to_owned(), each));
    for (name, container) in
        list(&spec["containers"]).into_iter().map(|each| ("main".to_owned(), each)).chain(sidecars)
    {
        for mount in list(&container["volumeMounts"]) {
            let volume = list(&spec["volumes"])
                .into_iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let kind = volume.as_object().unwrap().keys().find(|key| *key != "name").unwrap();
            let kind = if volume["emptyDir"]["medium"] == "Memory" { "memory" } else { kind };
            facts.insert(format!(
                "{name} mounts {} at {}",
                volume["hostPath"]["path"].as_str().unwrap_or(kind),
                text(&mount["mountPath"])
            ));
        }
        let (context, resources) = (&container["securityContext"], &container["resources"]);
        facts.extend(
            list(&context["capabilities"]["add"])
                .iter()
                .map(|each| format!("{name} may {}", text(each))),
        );
        facts.extend((context["privileged"] == true).then(|| format!("{name} is privileged")));
        facts.extend(
            list(&resources["claims"]).iter().map(|claim| format!("{name} claims {claim}")),
        );
        let devices =
            pod["metadata"]["annotations"][format!("devices.gke.io/container.{name}")].as_str();
        facts.extend(
            devices.unwrap_or_default().lines().map(|device| format!("{name} gets {device}")),
        );
        let count = |resource| {
            Some(
                format!("{name} gets {} of {resource}", resources["limits"].get(resource)?)
                    .replace('"', ""),
            )
        };
        facts.extend(["nvidia.com/gpu", "google.com/tpu"].into_iter().filter_map(count));
    }
    facts.extend(
        spec["nodeSelector"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("selects {key}={}", text(value))),
    );
    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"][0];
    facts.extend(
        list(&required["matchExpressions"])
            .iter()
            .map(|each| format!("selects {}={}", text(&each["key"]), each["values"])),
    );
    facts.extend((spec["hostNetwork"] == true).then(|| "has the host's network".to_owned()));
    facts
}

fn xpks_pod(flags: &str) -> Value {
    let (xpk, shell) = (part("KEELWAY_TEST_XPK"), Shell::new().with("TELEMETRY_ENABLED", "false"));
    let line = format!(
        "--map-root-user --net {} workload create --dry-run --project=p --zone=us-central1-a --cluster=c --workload=w \
         --docker-image=example/image:1 --command=true --output-manifest-file=out.yaml {flags}",
        xpk.display()
    );
    shell.start_program("unshare", &Vec::from_iter(line.split_whitespace())).wait().exits(0);
    // It writes one key twice.
    let options =
        serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let printed = std::fs::read_to_string(shell.path("out.yaml")).unwrap();
    template(&serde_saphyr::from_str_with_options(&printed, options).unwrap()).clone()
}

#[test]
#[ignore = "needs xpk"]
fn each_difference_from_xpk_has_a_reason() {
    let cloud = Cloud::embedded();
    let [most, a4x, v4] =
        ["us-central1", "us-east1", "us-central2"].map(|region| families::deploy(&cloud, region));
    families::define_compute_domains(&a4x.kube);
    let (mut unexplained, mut used) = (Vec::new(), BTreeSet::new());
    for (pool, flags) in DEVICES {
        let user = [("a4x", &a4x), ("v4", &v4)]
            .into_iter()
            .find(|own| own.0 == pool)
            .map_or(&most, |own| own.1);
        let ours = facts(template(&user.dry_run(&format!("{} -- true", families::flags(pool)))[0]));
        let theirs = facts(&xpks_pod(flags));
        let only = |side: &str, own: &BTreeSet<String>, other| {
            Vec::from_iter(own.difference(other).map(|fact| format!("{side}: {fact}")))
        };
        for difference in [only("ours", &ours, &theirs), only("xpk", &theirs, &ours)].concat() {
            let explains = |(pools, pattern, _): &&(&str, &str, &str)| {
                (pools.is_empty() || pools.split(' ').any(|name| name == pool))
                    && regex::Regex::new(pattern).unwrap().is_match(&difference)
            };
            match REASONS.iter().find(explains) {
                Some(reason) => _ = used.insert(reason),
                None => unexplained.push(format!("{pool}: {difference}")),
            }
        }
    }
    assert_eq!(unexplained, [""; 0]);
    assert_eq!(used, BTreeSet::from_iter(&REASONS), "a reason is no longer needed");
}

/// Each of the two pods of `job` as a process, with their host names on loopback.
fn run_locally(user: &User, job: &str, machine: &Shell) -> Vec<Ended> {
    let pods = user.pods("minimal", job, 2);
    let names = (0..2)
        .map(|index| format!(" {job}-main-0-{index}.{}", text(&pods[0]["spec"]["subdomain"])));
    machine.write("hosts", format!("127.0.0.1 localhost{}\n", String::from_iter(names)));
    let script = r#"mount --bind hosts /etc/hosts && hostname localhost && exec "$@""#;
    let wrapper = ["unshare", "--map-root-user", "--mount", "--uts", "sh", "-c", script, "sh"];
    let running = Vec::from_iter(pods.iter().map(|pod| local::start(machine, pod, &wrapper, &[])));
    user.types(&format!("cancel {job}")).exits(0);
    running.into_iter().map(|mut process| process.wait().exits(0)).collect()
}

#[test]
#[ignore = "needs PyTorch and JAX"]
fn torchrun_and_jax_find_their_peers() {
    let interfaces = std::fs::read_to_string("/proc/net/dev").unwrap();
    assert_eq!(
        interfaces.matches(':').count(),
        1,
        "JAX may call out, so run this with only loopback"
    );
    let (cloud, shell) = (Cloud::embedded(), Shell::new());
    let machine = shell.with(
        "PATH",
        &format!("{}:{}", part("KEELWAY_TEST_FRAMEWORKS").display(), shell.env["PATH"]),
    );
    let pools = json!([{"name": "l4", "machineType": "g2-standard-4", "nodes": 2}]);
    let user = User::of(&cloud, &with(json!({"nodePools": pools, "kueue": {}})));

    machine.write("train.py", std::fs::read_to_string(repo("examples/jobs/train.py")).unwrap());
    user.start("torch", "--nodes 2");
    run_locally(&user, "torch", &machine)
        .into_iter()
        .for_each(|rank| drop(rank.says(&["epoch 0 on 2 ranks"])));

    let mut test = user.shell.start(&user.args(&format!("test-network {FOR_EVER}"), &[]));
    let pods = Team(&user.kube, "minimal").running("keelway-job", 2);
    run_locally(&user, text(&pods[0]["metadata"]["labels"]["keelway-job"]), &machine)
        .remove(0)
        .says(&["keelway bus bandwidth: "]);
    test.wait().exits(1);

    let manual = std::fs::read_to_string(repo("docs/jobs.md")).unwrap();
    let documented =
        manual.lines().find(|line| line.starts_with("jax.distributed.initialize(")).unwrap();
    let sum =
        "jax.pmap(lambda x: jax.lax.psum(x, 'i'), 'i')(jax.numpy.array([jax.process_index() + 1]))";
    machine.write(
        "sum.py",
        format!("import os, jax\n{documented}\nprint('sum', {sum}.addressable_data(0).item())\n"),
    );
    user.types(&format!("run --job jax --nodes 2 {FOR_EVER} -- python sum.py")).exits(0);
    run_locally(&user, "jax", &machine).into_iter().for_each(|rank| drop(rank.says(&["sum 3"])));
}
