//! Teams on one cluster.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, actions, spec, text, with};

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
const RAY: &str = "/apis/ray.io/v1/namespaces/vision/rayclusters/tuning";

fn gpus(kube: &Kube, queue: &str) -> Value {
    let queue = kube.get(&format!("{KUEUE}/clusterqueues/{queue}")).unwrap();
    assert_eq!(queue["spec"]["cohortName"], "lab");
    assert_eq!(queue["spec"]["preemption"]["reclaimWithinCohort"], "Any");
    queue["spec"]["resourceGroups"][0]["flavors"][1]["resources"][3]["nominalQuota"].clone()
}

pub fn two_teams_come_and_one_goes(cloud: &Cloud) {
    let mut spec = spec("examples/teams.yaml");
    let outputs = cloud.deploy(&spec, &[])["outputs"].clone();
    cloud.assert_no_changes(&spec);
    let kube = cloud.kube("lab");
    assert_eq!(["lab", "lab.vision", "lab.speech"].map(|it| gpus(&kube, it)), ["0", "6", "2"]);
    assert_eq!(outputs["teams"][0]["quota"], json!({"l4": 6}));
    assert_eq!(outputs["priorityClasses"], json!(["lab-low", "lab-high"]));

    let bindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/speech/rolebindings";
    let edit = kube.get(&format!("{bindings}/keelway-edit")).unwrap();
    assert_eq!(edit["subjects"][0]["name"], "speech-lead@example.com");
    let last_policy = cloud.calls().into_iter().rfind(|it| it.path.ends_with("/SetIamPolicy"));
    let bucket = last_policy.unwrap().request.to_string();
    assert!(
        bucket.contains("lab-team-vision@") && !bucket.contains("lab-team-speech@"),
        "{bucket}"
    );
    let volumes = kube.items("/api/v1/persistentvolumes");
    assert_eq!(volumes.len(), 3);
    assert!(
        volumes.iter().all(
            |it| it["spec"]["csi"]["volumeHandle"] == volumes[0]["spec"]["csi"]["volumeHandle"]
        )
    );

    let ray = kube.get(RAY).unwrap();
    let worker = &ray["spec"]["workerGroupSpecs"][0]["template"];
    assert_eq!(worker["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "main");
    assert_eq!(
        ray["spec"]["headGroupSpec"]["template"]["spec"]["serviceAccountName"],
        "lab-team-vision"
    );
    assert_eq!(outputs["ray"][0]["namespace"], "vision");

    // The second is beyond its own two GPUs.
    for name in ["own", "borrowed"] {
        kube.run_job("speech", name, json!({"nvidia.com/gpu": 2}), Some("shared"));
    }
    spec["teams"].as_array_mut().unwrap().pop();
    spec["storage"]["volumes"][0]["teams"] = json!(["vision"]);
    let refused = cloud.keelway(&["deploy", cloud.write("one.json", &spec), "--yes"]).exits(1);
    refused.says(&["--allow-delete team/speech", "Job speech/borrowed"]);
    cloud.deploy(&spec, &["--allow-delete", "team/speech"]);
    assert!(kube.get("/api/v1/namespaces/speech").is_none());
    assert_eq!(gpus(&kube, "lab.vision"), "8");
    assert_eq!(kube.items("/api/v1/persistentvolumes").len(), 2);
    cloud.assert_no_changes(&spec);
    cloud.destroy("lab");
    assert_eq!(cloud.inventory(), [].into());
}

#[test]
fn each_team_gets_its_share_its_storage_and_its_people_and_goes_only_with_consent() {
    let cloud = Cloud::embedded();
    two_teams_come_and_one_goes(&cloud);
    let mut calls = cloud.calls();
    // The test itself submits jobs.
    calls.retain(|it| !(it.api == "kubernetes" && it.method == "POST"));
    crate::permissions::assert_covered(&calls);
}

#[test]
fn teams_join_a_running_cluster_with_an_older_kueue_and_the_workspace_borrows() {
    let cloud = Cloud::embedded();
    let mut spec = with(json!({"kueue": {"version": "v0.8.4"}}));
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    kube.run_job("minimal", "earlier", json!({}), None);
    spec["teams"] = json!([{"name": "vision"}]);
    let plan = cloud.json(&["plan", cloud.write("spec.json", &spec)]);
    assert!(actions(&plan).contains(&"create team/vision".to_owned()));
    assert_eq!(plan["interruptions"][0]["what"], "Job minimal/earlier", "it becomes a borrower");
    cloud.keelway(&["deploy", "spec.json", "--yes"]).exits(1).says(&["--allow-interrupt"]);
    cloud.deploy(&spec, &["--allow-interrupt"]);
    cloud.assert_no_changes(&spec);
    let queue = kube.get("/apis/kueue.x-k8s.io/v1beta1/clusterqueues/minimal.vision").unwrap();
    assert_eq!(queue["spec"]["cohort"], "minimal");
    kube.run_job("minimal", "later", json!({}), None);

    spec["teams"] = json!([{"name": "renamed", "namespace": "vision"}]);
    let renamed =
        cloud.keelway(&["plan", cloud.write("spec.json", &spec), "--allow-delete", "team/vision"]);
    renamed.exits(1).says(&["belongs to team/vision, and cannot change hands"]);
    let guest = json!({"name": "guest", "cluster": {"name": "minimal", "existing": true}, "kueue": {}, "teams": [{"name": "minimal"}]});
    cloud
        .keelway(&["plan", cloud.write("guest.json", with(guest))])
        .exits(1)
        .says(&["team/minimal: it is a deployment's workspace"]);
}

#[test]
fn members_reach_their_teams_buckets_logs_and_the_registry_and_readers_only_read() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/teams.yaml"));
    let bucket = json!({"name": "acme-ml-lab-images", "teams": ["vision"], "readers": ["speech"]});
    spec["storage"] = json!({"buckets": [bucket], "registries": [{"name": "images"}]});
    spec["cluster"] = json!({"securityGroup": "gke-security-groups@example.com"});
    spec["teams"][1]["members"] = json!(["group:speech@example.com", "group:speech@example.org"]);
    spec["ray"][0]["team"] = json!("speech");
    let outputs = cloud.deploy(&spec, &[])["outputs"].clone();
    let grants = |place: &str, role: &str| {
        let mut all = Vec::from_iter(cloud.inventory());
        all.retain(|line| line.contains(place) && line.contains(role));
        Vec::from_iter(all.iter().map(|line| line.rsplit(':').next().unwrap().to_owned())).join(" ")
    };
    let (vision, speech) = ("vision-lead@example.com", "speech@example.com speech@example.org");
    let accounts = "@acme-ml.iam.gserviceaccount.com";
    assert_eq!(
        grants("lab-images", "objectUser"),
        format!("lab-team-vision{accounts} lab-workloads{accounts} {vision}")
    );
    assert_eq!(grants("lab-images", "objectViewer"), format!("{speech} lab-team-speech{accounts}"));
    assert_eq!(grants("repositories/images", "writer"), format!("{speech} {vision}"));
    assert_eq!(grants(text(&outputs["teams"][0]["logs"]), "viewAccessor"), vision);
    let calls = cloud.calls();
    let sink = calls
        .iter()
        .find(|call| call.path.ends_with("/sinks") && call.request.to_string().contains("speech"));
    assert!(
        text(&sink.unwrap().request["filter"])
            .ends_with(r#"resource.labels.namespace_name="speech""#)
    );
    let cluster = "container/v1/projects/acme-ml/locations/us-central1/clusters/lab";
    let group = || {
        cloud.google(Method::GET, cluster, None)["authenticatorGroupsConfig"]["securityGroup"]
            .clone()
    };
    assert_eq!(group(), "gke-security-groups@example.com");
    let ray =
        cloud.kube("lab").get("/apis/ray.io/v1/namespaces/speech/rayclusters/tuning").unwrap();
    let mount =
        &ray["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["volumeMounts"][0];
    assert_eq!(
        json!([mount["mountPath"], mount["readOnly"]]),
        json!(["/buckets/acme-ml-lab-images", true])
    );
    cloud.keelway(&["drift", "lab"]).exits(0);

    // Its log bucket is still being deleted when the team gets members again.
    let members = std::mem::replace(&mut spec["teams"][0]["members"], json!([]));
    cloud.deploy(&spec, &[]);
    assert!(
        cloud
            .inventory()
            .iter()
            .all(|line| !line.contains(vision) && !line.contains("keelway-vision"))
    );
    (spec["teams"][0]["members"], spec["cluster"]["securityGroup"]) =
        (members, json!("gke-security-groups@example.org"));
    cloud.deploy(&spec, &[]);
    assert_eq!(grants("keelway-vision", "viewAccessor"), vision);
    assert_eq!(group(), "gke-security-groups@example.org");
    cloud.destroy("lab");
    assert_eq!(cloud.inventory(), [].into());
}

#[test]
fn a_teams_pods_are_shut_to_other_teams_and_kept_from_the_shares() {
    let cloud = Cloud::embedded();
    cloud.deploy(&spec("examples/teams.yaml"), &[]);
    let kube = cloud.kube("lab");
    let policy = |name: &str| {
        let path = format!(
            "/apis/networking.k8s.io/v1/namespaces/speech/networkpolicies/keelway-team{name}"
        );
        kube.get(&path).unwrap()["spec"].clone()
    };
    assert_eq!(policy("")["podSelector"], json!({}));
    let from = policy("")["ingress"][0]["from"].clone();
    assert_eq!(
        from[0]["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["speech", "gmp-system", "gke-gmp-system"])
    );
    let of_heads = policy("-ray")["ingress"][0].clone();
    assert_eq!(of_heads["ports"][0]["port"], 8265);
    assert_eq!(
        of_heads["from"][1],
        json!({
            "podSelector": {"matchLabels": {"app.kubernetes.io/component": "kuberay-operator"}},
            "namespaceSelector": {"matchExpressions": [{"key": "keelway-team", "operator": "DoesNotExist"}]},
        })
    );
    let labels = kube.get("/api/v1/namespaces/vision").unwrap()["metadata"]["labels"].clone();
    assert_eq!(
        json!([labels["keelway-team"], labels["pod-security.kubernetes.io/enforce"]]),
        json!(["vision", "baseline"])
    );
    let share =
        kube.items("/api/v1/persistentvolumes")[0]["spec"]["csi"]["volumeAttributes"]["ip"].clone();
    let shut: ipnet::IpNet =
        text(&policy("-shares")["egress"][0]["to"][1]["ipBlock"]["except"][0]).parse().unwrap();
    assert!(shut.contains(&text(&share).parse::<std::net::IpAddr>().unwrap()));
}

#[test]
fn a_team_is_confined_only_with_consent_while_it_works_and_never_so_that_its_ray_cannot_start() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/teams.yaml"));
    spec["storage"] = json!({});
    spec["teams"][1]["privileged"] = json!(true);
    cloud.deploy(&spec, &[]);
    cloud.kube("lab").run_job("speech", "long", json!({}), None);
    spec["teams"][1]["privileged"] = json!(false);
    let refused = cloud.keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"]).exits(1);
    refused.says(&["Job speech/long", "--allow-interrupt"]);
    spec["ray"][0]["securityContext"] = json!({"seccompProfile": {"type": "Unconfined"}});
    let plan = cloud.keelway(&["plan", cloud.write("spec.json", &spec)]).exits(1);
    plan.says(&["team vision could start none of its pods"]);
}
