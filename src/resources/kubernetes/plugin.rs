//! One of Google's DaemonSets for GPU nodes, from a pinned commit. Each has a fixed name in
//! kube-system, so the cluster's deployments share it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{self, FIELD_MANAGER};
use super::sharing;
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, OrAbsent};
use crate::record::ResourceId;
use crate::resources::bundles::Release;
use crate::resources::{
    Change, Context, Declaration, Found, Health, Kind, ObservedState, Permissions, Started,
};
use crate::spec::Mirror;

const MIRROR: &str = "keelway-image-mirror";
/// Another commit needs new digests in `bundles`, and its sidecars' versions in `stages/parts/images.rs`.
const SOURCE: &str = "https://raw.githubusercontent.com/GoogleCloudPlatform/container-engine-accelerators/992db81257553607f1477945f1b3219632991829";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PluginName {
    NcclTcpxInstaller,
    NcclTcpxoInstaller,
    NcclRdmaInstaller,
    #[serde(rename = "nccl-rdma-installer-a4x")]
    #[strum(to_string = "nccl-rdma-installer-a4x")]
    NcclRdmaInstallerA4x,
    DeviceInjector,
}

impl PluginName {
    fn daemon_set(self) -> String {
        match self {
            Self::NcclRdmaInstallerA4x => Self::NcclRdmaInstaller.to_string(),
            other => other.to_string(),
        }
    }

    pub fn release(self) -> Release {
        let (folder, file) = match self {
            Self::NcclTcpxInstaller => ("gpudirect-tcpx", "nccl-tcpx-installer.yaml"),
            Self::NcclTcpxoInstaller => ("gpudirect-tcpxo", "nccl-tcpxo-installer.yaml"),
            Self::NcclRdmaInstaller => ("gpudirect-rdma", "nccl-rdma-installer.yaml"),
            Self::NcclRdmaInstallerA4x => ("gpudirect-rdma", "nccl-rdma-installer-a4x.yaml"),
            Self::DeviceInjector => ("nri_device_injector", "nri-device-injector.yaml"),
        };
        Release {
            file: file.to_owned(),
            url: format!("{SOURCE}/{folder}/{file}"),
            allow_list: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Plugin {
    pub cluster: ClusterAt,
    pub name: PluginName,
}

fn daemon_sets() -> Collection {
    Collection::new("apps/v1", "DaemonSet", Some("kube-system"))
}

/// None under another deployment, with which this one would fight over it.
fn mirror_change(cx: &Context, mirror: Option<&Mirror>, live: &Value) -> Option<Change> {
    let change =
        Change::in_place("imageMirror", manifest::annotation(live, MIRROR), mirror.map(|it| &**it));
    change.filter(|_| !sharing::is_used_by_others(live, &cx.call.owner.uid))
}

impl Plugin {
    async fn set_membership(&self, cx: &Context, joins: bool) -> Started {
        let (kube, patch) = (cx.kube(&self.cluster).await?, sharing::membership(cx, joins));
        kube.merge(&daemon_sets(), &self.name.daemon_set(), &patch).await.map(|()| None)
    }
}

#[async_trait]
impl Kind for Plugin {
    const KIND: &'static str = "plugin";
    const PERMISSIONS: Permissions = &[("container.daemonSets", "create delete get update")];
    type Config = Option<Mirror>;
    type Live = Value;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name.to_string())
    }

    fn declare(&self, _: Option<&Self::Config>) -> Declaration {
        Declaration::in_cluster(&self.cluster)
    }

    async fn observe(&self, cx: &Context, _: Option<&Self::Config>) -> Found<Value> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        Ok(kube.get_metadata(&daemon_sets(), &self.name.daemon_set()).await?.map(|live| {
            let state = ObservedState {
                mark: sharing::mark(cx, &live),
                ..manifest::observed_state(&live, Health::Ready)
            };
            (live, state)
        }))
    }

    fn diff(&self, cx: &Context, mirror: &Option<Mirror>, live: &Value) -> Vec<Change> {
        sharing::diff(cx, live)
            .into_iter()
            .chain(mirror_change(cx, mirror.as_ref(), live))
            .collect()
    }

    async fn create(&self, cx: &Context, mirror: &Option<Mirror>) -> Started {
        let release = self.name.release();
        let bundle = cx.provider.bundles.load_and_keep(&release).await?;
        let is_it = |object: &&Value| {
            object["kind"] == "DaemonSet" && object["metadata"]["name"] == self.name.daemon_set()
        };
        let mut daemon_set = bundle.objects.iter().find(is_it).cloned().ok_or_else(|| {
            Fault::new(
                FaultClass::Invalid,
                format!("{} has no DaemonSet {}", release.file, self.name.daemon_set()),
            )
            .with_remedy("check KEELWAY_BUNDLE_MIRROR")
        })?;
        daemon_set["metadata"]["labels"][sharing::SHARED] = json!("true");
        manifest::use_mirror(&mut daemon_set, mirror.as_ref());
        if let Some(mirror) = mirror {
            daemon_set["metadata"]["annotations"][MIRROR] = json!(mirror);
        }
        cx.kube(&self.cluster).await?.apply(FIELD_MANAGER, &daemon_set).await?;
        self.set_membership(cx, true).await
    }

    async fn update(&self, cx: &Context, mirror: &Option<Mirror>, live: &Value) -> Started {
        match mirror_change(cx, mirror.as_ref(), live) {
            Some(_) => self.create(cx, mirror).await,
            None => self.set_membership(cx, true).await,
        }
    }

    async fn delete(&self, cx: &Context, live: &Value) -> Started {
        cx.kube(&self.cluster).await?.delete(&daemon_sets(), live).await.map(|()| None)
    }

    async fn release(&self, cx: &Context, _: &Value) -> Started {
        self.set_membership(cx, false).await
    }
}
