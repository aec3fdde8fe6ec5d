//! TensorBoard, under an identity of its own that can only read the logs. It waits for Kueue, whose
//! webhook refuses every Deployment until it answers.

use std::time::Duration;

use super::names::Subject;
use super::parts::mounts::{self, Mount, Source};
use super::parts::pods::{self, Pod};
use super::parts::teams::RBAC;
use super::parts::web::{self, Web};
use super::parts::{iap, identity};
use super::{Definition, Inputs};
use crate::events::Milestone;
use crate::resources::Desired;
use crate::resources::google::iam::Account;
use crate::resources::kubernetes::k8s;
use crate::spec::{Proxy, Tensorboard};

pub const STAGE: Definition = Definition::new(
    &[Milestone::KueueReady, Milestone::WorkspaceReady],
    Milestone::TensorboardReady,
    Duration::from_mins(40),
    desired,
);

pub const WEB: Web = Web { name: "tensorboard", port: 6006, service_port: 6006, health_path: "/" };
const PROXY: &str = "inverse-proxy";
/// Where the proxy writes its URL.
pub const PROXY_CONFIG: &str = "inverse-proxy-config";

/// A volume needs no Google identity; a bucket and the proxy do.
pub fn google_account(inputs: &Inputs) -> Option<Account> {
    let tensorboard = inputs.spec.tensorboard.as_ref()?;
    let needed = matches!(logs(inputs)?.source, Source::Bucket(_)) || tensorboard.proxy.is_some();
    needed.then(|| inputs.derived_account(Subject::TensorboardAccount))
}

/// The first that jobs can write to, or else the first. No profile's cache may hide new logs.
fn logs(inputs: &Inputs) -> Option<Mount> {
    let all = mounts::within_reach(&mounts::of(inputs), &[]).into_iter();
    all.min_by_key(|mount| mount.read_only).map(|mount| Mount { options: Vec::new(), ..mount })
}

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let (Some(tensorboard), Some(logs)) = (&inputs.spec.tensorboard, &logs(inputs)) else {
        return Vec::new();
    };
    let account = google_account(inputs);
    let mut desired = vec![identity::kubernetes_account(inputs, WEB.name, account.as_ref())];
    if let Some(account) = &account {
        desired.push(identity::binding(inputs, WEB.name, account));
        if let Source::Bucket(bucket) = &logs.source {
            desired.push(identity::bucket_access(bucket, "roles/storage.objectViewer", account));
        }
    }

    let log_dir = format!("{}/{}", logs.path, tensorboard.log_dir);
    let mut container = WEB.container(
        &inputs.spec.image_or(&tensorboard.image, &Tensorboard::default().image),
        "500m",
        "2Gi",
    );
    let flags =
        ["--bind_all".to_owned(), format!("--port={}", WEB.port), format!("--logdir={log_dir}")];
    container.command = Some(["tensorboard".to_owned()].into_iter().chain(flags).collect());
    let (logs, mut pod) = (std::slice::from_ref(logs), Pod::new(inputs, WEB.name, container));
    pod.mount_storage(logs, true);
    pod.spec.automount_service_account_token = Some(false);
    let deployment =
        web::deployment(inputs, WEB.name, pod).needs(pods::needs(inputs, WEB.name, logs));
    desired.push(deployment.described(format!("shows {log_dir}")));
    desired.extend(iap::for_web(inputs, WEB, tensorboard.iap.as_ref()));
    desired.extend(tensorboard.proxy.iter().flat_map(|asked| proxy(inputs, asked)));
    desired
}

fn proxy(inputs: &Inputs, proxy: &Proxy) -> [Desired; 4] {
    let config = inputs.built_in(PROXY_CONFIG, k8s!(ConfigMap {}));
    let rule = k8s!(PolicyRule {
        api_groups: [""],
        resources: ["configmaps"],
        resource_names: [PROXY_CONFIG],
        verbs: ["get", "update", "patch"]
    });
    let role = inputs.built_in(PROXY, k8s!(Role { rules: [rule] }));
    let binding = k8s!(RoleBinding {
        role_ref: k8s!(RoleRef { api_group: RBAC, kind: "Role", name: PROXY }),
        subjects: [k8s!(Subject {
            kind: "ServiceAccount",
            name: WEB.name,
            namespace: inputs.spec.namespace()
        })],
    });
    let binding = inputs.built_in(PROXY, binding).needs([role.id.clone()]);
    let resources = k8s::resources([("cpu", "250m"), ("memory", "512Mi")]);
    let container = k8s!(Container { name: PROXY, image: proxy.image.clone(), resources });
    let mut pod = Pod::new(inputs, WEB.name, container);
    // The image is the user's, and so is the choice of its user.
    pod.spec.security_context = Some(pods::default_seccomp());
    let deployment = web::deployment(inputs, PROXY, pod)
        .needs(pods::needs(inputs, WEB.name, &[]))
        .needs([config.id.clone(), binding.id.clone()]);
    [config, role, binding, deployment]
}
