//! What Keelway's pods have in common.

use super::mounts::{Mount, Source};
use crate::record::{PoolShape, ResourceId};
use crate::resources::Kind;
use crate::resources::google::bucket;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::{Taint, TaintEffect};
use crate::stages::Inputs;

pub const POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
pub const GPU: &str = "nvidia.com/gpu";
pub const TPU: &str = "google.com/tpu";

/// The user and group of Ray's images.
pub const USER: u32 = 1000;
pub const GROUP: u32 = 100;

/// What such a pod holds on to, and so must go before.
pub fn needs(inputs: &Inputs, account: &str, mounts: &[Mount]) -> Vec<ResourceId> {
    let claims = mounts.iter().filter_map(|mount| match &mount.source {
        Source::Volume(name) => Some(inputs.volume(name).id()),
        Source::Bucket(_) => None,
    });
    let account = inputs.object_id(ObjectKind::ServiceAccount, account);
    claims.chain([account]).collect()
}

/// A pod of one container.
pub struct Pod {
    pub metadata: k8s::ObjectMeta,
    /// Without the container.
    pub spec: k8s::PodSpec,
    pub container: k8s::Container,
}

impl Pod {
    /// Not as root, and under a Kubernetes service account.
    pub fn new(inputs: &Inputs, account: &str, mut container: k8s::Container) -> Self {
        container.volume_mounts = Some(Vec::new());
        container.security_context = Some(k8s!(SecurityContext {
            allow_privilege_escalation: false,
            capabilities: k8s!(Capabilities { drop: ["ALL"] }),
        }));
        let spec = k8s!(PodSpec {
            service_account_name: account,
            security_context: k8s::PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user: Some(USER.into()),
                run_as_group: Some(GROUP.into()),
                ..default_seccomp()
            },
            volumes: Vec::new(),
        });
        let mut pod = Self { metadata: Default::default(), spec, container };
        pod.keep_own_identity(inputs.is_autopilot());
        pod
    }

    /// On a node without GKE's metadata server it would act as the node. Autopilot has no such
    /// node, and refuses the selector.
    pub fn keep_own_identity(&mut self, is_autopilot: bool) {
        if !is_autopilot {
            self.select("iam.gke.io/gke-metadata-server-enabled", "true");
        }
    }

    pub fn select(&mut self, label: &str, value: &str) {
        self.spec.node_selector.get_or_insert_default().insert(label.into(), value.into());
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.metadata.annotations.get_or_insert_default().insert(key.into(), value.into());
    }

    pub fn mount(&mut self, volume: k8s::Volume, mount_path: &str, read_only: bool) {
        let mount = k8s!(VolumeMount { name: volume.name.clone(), mount_path, read_only });
        self.container.volume_mounts.get_or_insert_default().push(mount);
        self.spec.volumes.get_or_insert_default().push(volume);
    }

    pub fn mount_scratch(&mut self, name: &str, path: &str) {
        self.mount(k8s!(Volume { name, empty_dir: k8s!(EmptyDirVolumeSource {}) }), path, false);
    }

    pub fn mount_storage(&mut self, mounts: &[Mount], read_only: bool) {
        for (index, Mount { path, source, read_only: is_read_only, options: tuning, .. }) in
            mounts.iter().enumerate()
        {
            let name = format!("storage-{index}");
            let volume = match source {
                Source::Volume(claim) => {
                    let claim = k8s!(PersistentVolumeClaimVolumeSource {
                        claim_name: claim.clone(),
                        read_only: is_read_only.then_some(true)
                    });
                    k8s!(Volume { name, persistent_volume_claim: claim })
                }
                Source::Bucket(bucket) => {
                    self.annotate("gke-gcsfuse/volumes", "true");
                    let mut options = format!("implicit-dirs,uid={USER},gid={GROUP}");
                    // It runs as its image's user, who could be anyone.
                    if self.spec.security_context.is_none() {
                        options.push_str(",file-mode=666,dir-mode=777");
                    }
                    tuning.iter().for_each(|option| options.extend([",", option]));
                    let volume_attributes =
                        k8s::map([("bucketName", bucket), ("mountOptions", &options)]);
                    let csi =
                        k8s!(CSIVolumeSource { driver: bucket::CSI_DRIVER, volume_attributes });
                    k8s!(Volume { name, csi })
                }
            };
            self.mount(volume, path, read_only || *is_read_only);
        }
    }

    pub fn template(&self) -> k8s::PodTemplateSpec {
        let spec = k8s::PodSpec { containers: vec![self.container.clone()], ..self.spec.clone() };
        k8s!(PodTemplateSpec { metadata: self.metadata.clone(), spec })
    }
}

pub fn default_seccomp() -> k8s::PodSecurityContext {
    k8s!(PodSecurityContext { seccomp_profile: k8s!(SeccompProfile { type_: "RuntimeDefault" }) })
}

pub fn env<'a>(pairs: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Vec<k8s::EnvVar> {
    pairs.into_iter().map(|(name, value)| k8s!(EnvVar { name, value: value.to_string() })).collect()
}

/// Kubernetes would put a variable's value in place of `$(NAME)`, and reads `$$` as `$`.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if matches!(character, '$' | '(') && escaped.ends_with('$') {
            escaped.push('$');
        }
        escaped.push(character);
    }
    escaped
}

/// For the taint that GKE puts on nodes with this accelerator resource.
pub fn accelerator_toleration(resource: &str) -> k8s::Toleration {
    k8s!(Toleration { key: resource, operator: "Exists", effect: "NoSchedule" })
}

/// What GKE puts on Arm nodes.
pub fn arm_taint(pool: &PoolShape) -> Option<Taint> {
    let (key, value) = ("kubernetes.io/arch".to_owned(), "arm64".to_owned());
    pool.is_arm().then_some(Taint { key, value, effect: TaintEffect::NoSchedule })
}

pub fn arm_toleration(pool: &PoolShape) -> Option<k8s::Toleration> {
    arm_taint(pool).as_ref().map(toleration)
}

pub fn toleration(taint: &Taint) -> k8s::Toleration {
    let Taint { key, value, effect } = taint.clone();
    k8s!(Toleration { key, operator: "Equal", value, effect: effect.to_string() })
}
