//! Rules for the workspace, Kueue, TensorBoard and Grafana.

use super::names::{IMAGE, KUBERNETES_KEY, KUBERNETES_NAME, Shape};
use crate::spec::findings::Findings;
use crate::spec::wording::quote;
use crate::spec::{Kueue, Spec, Tensorboard, Workspace, path};

static KUEUE_VERSION: Shape = Shape::new(
    "a Kueue release tag",
    r"^v[0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}$",
    "write one such as v0.19.2, with the v",
);

pub fn check(spec: &Spec, findings: &mut Findings) {
    if spec.has_workspace() {
        namespace(spec, findings);
    }
    if let Some(workspace) = &spec.workspace {
        self::workspace(workspace, findings);
    }
    if let Some(kueue) = &spec.kueue {
        self::kueue(kueue, findings);
    }
    if let Some(grafana) = &spec.monitoring.grafana {
        IMAGE.check("monitoring.grafana.image", &grafana.image, findings);
    }
    if let Some(tensorboard) = &spec.tensorboard {
        self::tensorboard(spec, tensorboard, findings);
    }
}

pub fn is_reserved(namespace: &str) -> bool {
    namespace.starts_with("kube-") || ["kueue-system", "jobset-system"].contains(&namespace)
}

fn namespace(spec: &Spec, findings: &mut Findings) {
    let (at, name) = ("workspace.namespace", spec.namespace());
    if KUBERNETES_NAME.check(at, name, findings) && is_reserved(name) && findings.sound(at) {
        findings.report(
            if findings.is_written(at) { at } else { "name" },
            format!("the namespace {name} is reserved for the cluster's own use"),
            "set `workspace.namespace` to another name",
        );
    }
}

fn workspace(workspace: &Workspace, findings: &mut Findings) {
    let at = "workspace.account.name";
    match &workspace.account.name {
        Some(name) if !(6..=30).contains(&name.len()) => findings.report(
            at,
            format!("a service account's id has 6 to 30 characters, and {name} has {}", name.len()),
            "choose an id of that length",
        ),
        None if workspace.account.existing => {
            let remedy = "add `name`: the part of the account's email before the @";
            findings.report(at, "an existing account needs its name", remedy);
        }
        _ => {}
    }
    let (at, kubernetes) = ("workspace.account.kubernetes.name", &workspace.account.kubernetes);
    KUBERNETES_NAME.check_given(at, &kubernetes.name, findings);
    let name = kubernetes.name.as_deref().or(workspace.account.name.as_deref());
    if name == Some("default") && !kubernetes.existing {
        let cause = "every pod that names no account runs as `default`, and would get these rights";
        findings.report(at, cause, "choose another name");
    }
    if kubernetes.existing && !workspace.account.existing {
        let remedy = "name that one in `workspace.account`, with `existing: true`";
        let cause = "an existing Kubernetes account acts as an existing Google one";
        findings.report("workspace.account.kubernetes.existing", cause, remedy);
    }
    for key in workspace.quota.keys() {
        KUBERNETES_KEY.check(&path::key("workspace.quota", key), key, findings);
    }
}

fn kueue(kueue: &Kueue, findings: &mut Findings) {
    KUBERNETES_NAME.check("kueue.queue", &kueue.queue, findings);
    KUBERNETES_NAME.check_given("kueue.clusterQueue", &kueue.cluster_queue, findings);
    if KUEUE_VERSION.check("kueue.version", &kueue.version, findings)
        && Kueue::is_too_old(&kueue.version)
    {
        let cause = format!("{} is older than v0.8.0, the oldest supported", kueue.version);
        findings.report("kueue.version", cause, "remove `version` to get a current release");
    }
}

fn tensorboard(spec: &Spec, tensorboard: &Tensorboard, findings: &mut Findings) {
    IMAGE.check("tensorboard.image", &tensorboard.image, findings);
    if let Some(proxy) = &tensorboard.proxy {
        IMAGE.check("tensorboard.proxy.image", &proxy.image, findings);
    }
    let account = spec.workspace.as_ref().map(|workspace| &workspace.account);
    if account.and_then(|account| account.kubernetes.name.as_deref().or(account.name.as_deref()))
        == Some("tensorboard")
    {
        let cause = "TensorBoard has an account of its own by this name";
        findings.report("workspace.account", cause, "choose another name");
    }
    if spec.storage.buckets.is_empty()
        && spec.storage.volumes.iter().all(|volume| volume.tier.is_disk())
        && findings.sound("storage")
    {
        let remedy = "add a volume or a bucket under `storage`";
        findings.report("tensorboard", "TensorBoard has no storage to read logs from", remedy);
    }
    let dir = &tensorboard.log_dir;
    if dir.is_empty()
        || dir.starts_with('/')
        || dir.contains("://")
        || dir.contains(|c: char| c.is_control() || c == '\\')
        || dir.split('/').any(|part| part == "..")
    {
        findings.report(
            "tensorboard.logDir",
            format!("{} is not a folder inside the volume or bucket", quote(dir)),
            "write a relative path without `..`, such as runs/logs",
        );
    }
}
