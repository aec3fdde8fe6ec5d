//! A volume's claim, with the PersistentVolume that it leaves behind.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{self, FIELD_MANAGER, text};
use super::{k8s, user_workloads};
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::ids::json_digest;
use crate::record::{Locator, ResourceId};
use crate::resources::{
    Call, Change, Context, Declaration, Found, Health, Kind, Mark, ObservedState, Operations,
    Permissions, Purpose, Reach, Started, VolumeSource,
};
use crate::spec::{Labels, Quantity, quantity_value};

/// Of the PersistentVolumes that Keelway writes.
pub const NAME_PREFIX: &str = "keelway-";
const SHARED: &str = "ReadWriteMany";
/// On a claim that its class could not make: a digest of what holds its data.
const HELD_BY: &str = "keelway-held-by";

#[derive(Serialize, Deserialize)]
pub struct Volume {
    pub cluster: ClusterAt,
    pub namespace: String,
    pub name: String,
    pub class: String,
    /// A team's claim only shares the instance that the workspace's claim makes and grows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct VolumeConfig {
    /// What holds its data.
    pub holder: Locator,
    /// Only for one that its class can make and grow.
    pub size: Option<Quantity>,
}

impl VolumeConfig {
    async fn source(&self, cx: &Context) -> Result<Option<VolumeSource>, Fault> {
        let call = Call {
            locator: self.holder.clone(),
            config: None,
            cloud_id: None,
            purpose: Purpose::Review,
            ..cx.call.clone()
        };
        let seen = cx.provider.observe(&call).await?;
        Ok(seen.resource().and_then(|seen| Some(*seen.state.volume.clone()?)))
    }

    fn held_by(&self) -> Option<String> {
        self.size.is_none().then(|| json_digest(&json!(self.holder)))
    }
}

pub enum LiveVolume {
    Claim(Value),
    /// The claim is gone; retained PersistentVolumes still name it.
    Released(Vec<Value>),
}

pub fn persistent_volumes() -> Collection {
    Collection::new("v1", "PersistentVolume", None)
}

impl Volume {
    pub fn claims(&self) -> Collection {
        Collection::new("v1", "PersistentVolumeClaim", Some(&self.namespace))
    }

    async fn holders(&self, kube: &Kube, claim: &Value) -> Result<Vec<Value>, Fault> {
        let pods = user_workloads::list(kube, "v1", "Pod", Some(&self.namespace)).await?;
        Ok(user_workloads::holders(&pods, claim).cloned().collect())
    }

    /// An adopted claim's PersistentVolume may be set to delete the data with it. The mark comes
    /// last, so a marked claim is a safe one.
    async fn secure(&self, cx: &Context, claim: &Value) -> Result<(), Fault> {
        let kube = cx.kube(&self.cluster).await?;
        if let Some(volume) = text(claim, "/spec/volumeName") {
            let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
            kube.merge(&persistent_volumes(), volume, &patch).await.or_absent()?;
        }
        let patch = json!({"metadata": {"labels": cx.call.owner.labels(&Labels::new())}});
        kube.merge(&self.claims(), &self.name, &patch).await
    }

    async fn released(&self, kube: &Kube) -> Result<Vec<Value>, Fault> {
        let mut volumes = kube.list(&persistent_volumes()).await?;
        volumes.retain(|volume| {
            text(volume, "/spec/storageClassName") == Some(&self.class)
                && text(volume, "/spec/claimRef/namespace") == Some(&self.namespace)
                && text(volume, "/spec/claimRef/name") == Some(&self.name)
        });
        Ok(volumes)
    }

    async fn pending_reason(&self, kube: &Kube, claim: &Value) -> Result<String, Fault> {
        Ok(match manifest::last_warning(kube, claim).await? {
            Some(message) => format!("not bound: {message}"),
            None => "not bound yet".to_owned(),
        })
    }

    /// A PersistentVolume for data that exists already.
    fn volume_for(
        &self,
        cx: &Context,
        source: VolumeSource,
    ) -> Result<k8s::PersistentVolume, Fault> {
        let (access_mode, node_affinity) = match &source.reach {
            Reach::Nowhere => {
                return Err(Fault::new(FaultClass::Busy, "its instance has no address yet"));
            }
            Reach::Network { .. } => (SHARED, None),
            Reach::Zone(zone) => {
                let key = "topology.kubernetes.io/zone";
                let there =
                    k8s!(NodeSelectorRequirement { key, operator: "In", values: [zone.as_str()] });
                let terms = [k8s!(NodeSelectorTerm { match_expressions: [there] })];
                let required = k8s!(NodeSelector { node_selector_terms: terms });
                ("ReadOnlyMany", Some(k8s!(VolumeNodeAffinity { required })))
            }
        };
        let spec = k8s!(PersistentVolumeSpec {
            storage_class_name: self.class.clone(),
            capacity: k8s::quantities([("storage", format!("{}Gi", source.gib))]),
            access_modes: [access_mode],
            persistent_volume_reclaim_policy: "Retain",
            claim_ref: k8s!(ObjectReference {
                namespace: self.namespace.clone(),
                name: self.name.clone()
            }),
            csi: k8s!(CSIPersistentVolumeSource {
                driver: source.driver,
                volume_handle: source.handle,
                volume_attributes: Some(source.attributes).filter(|all| !all.is_empty()),
                read_only: node_affinity.as_ref().map(|_| true),
            }),
            node_affinity,
        });
        let metadata = k8s!(ObjectMeta { name: format!("{NAME_PREFIX}{}", cx.call.token) });
        Ok(k8s!(PersistentVolume { metadata, spec }))
    }
}

#[async_trait]
impl Kind for Volume {
    const KIND: &'static str = "volume";
    const PERMISSIONS: Permissions = &[
        ("container.persistentVolumeClaims", "create delete get update"),
        ("container.persistentVolumes", "create delete list update"),
        ("container.pods", "delete list"),
    ];
    type Config = VolumeConfig;
    type Live = LiveVolume;

    fn id(&self) -> ResourceId {
        ResourceId::of_team(Self::KIND, self.team.as_deref(), &self.name)
    }

    fn declare(&self, _: Option<&VolumeConfig>) -> Declaration {
        Declaration::in_cluster(&self.cluster)
    }

    async fn observe(&self, cx: &Context, config: Option<&VolumeConfig>) -> Found<LiveVolume> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        if let Some(claim) = kube.get(&self.claims(), &self.name).await? {
            let health = match text(&claim, "/status/phase") {
                Some("Bound") => match config.filter(|_| cx.call.purpose == Purpose::Review) {
                    // Only its class would make that anew, and only for a new claim.
                    Some(config) if config.size.is_some() && config.source(cx).await?.is_none() => {
                        Health::Broken(
                            "its Filestore instance is gone, and its data with it".into(),
                        )
                    }
                    _ => Health::Ready,
                },
                Some("Lost") => Health::Broken("its PersistentVolume was deleted".into()),
                _ => Health::Starting(self.pending_reason(&kube, &claim).await?),
            };
            let mut state = manifest::observed_state(&claim, health);
            // Its deletion has begun, and is not done until the pods that hold it are told to go.
            if cx.call.purpose == Purpose::Remove
                && user_workloads::is_going(&claim)
                && !self.holders(&kube, &claim).await?.is_empty()
            {
                state.health = Health::Ready;
            }
            return Ok(Some((LiveVolume::Claim(claim), state)));
        }
        if cx.call.purpose != Purpose::Remove {
            return Ok(None);
        }
        let released = self.released(&kube).await?;
        // The class is this deployment's alone, and so is a volume of that class for this claim.
        let mark = cx.call.owner.mark();
        let health =
            released.first().map(|volume| manifest::observed_state(volume, Health::Ready).health);
        let state = health.map(|health| ObservedState { mark, health, ..ObservedState::default() });
        Ok(state.map(|state| (LiveVolume::Released(released), state)))
    }

    /// A share only grows, and only a bound claim may ask it to.
    fn diff(&self, _: &Context, config: &VolumeConfig, live: &LiveVolume) -> Vec<Change> {
        let LiveVolume::Claim(claim) = live else { return Vec::new() };
        let size = text(claim, "/spec/resources/requests/storage").unwrap_or_default();
        let grows = |wanted: &&Quantity| {
            self.team.is_none()
                && text(claim, "/status/phase") == Some("Bound")
                && quantity_value(size).is_some_and(|bytes| bytes < wanted.value())
        };
        Change::all([
            Change::marking(&manifest::mark(claim)),
            config
                .size
                .as_ref()
                .filter(grows)
                .and_then(|wanted| Change::in_place("size", size, wanted)),
            Change::replacing(
                "data",
                manifest::annotation(claim, HELD_BY),
                config.held_by().as_deref(),
            ),
        ])
    }

    async fn create(&self, cx: &Context, config: &VolumeConfig) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        let (requests, access_modes, volume_name) = match (config.source(cx).await?, &config.size) {
            (Some(source), _) => {
                let volume = self.volume_for(cx, source)?;
                kube.apply(FIELD_MANAGER, &json!(volume)).await?;
                let spec = volume.spec.unwrap_or_default();
                (spec.capacity, spec.access_modes, volume.metadata.name)
            }
            (None, Some(size)) if self.team.is_none() => {
                (Some(k8s::quantities([("storage", size)])), Some(vec![SHARED.to_owned()]), None)
            }
            (None, _) => {
                return Err(Fault::new(FaultClass::Lagging, "what holds its data is not there"));
            }
        };
        let metadata = k8s!(ObjectMeta {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            labels: cx.call.owner.labels(&Labels::new()),
            annotations: config.held_by().map(|digest| k8s::map([(HELD_BY, &digest)])),
        });
        let spec = k8s!(PersistentVolumeClaimSpec {
            storage_class_name: self.class.clone(),
            access_modes,
            resources: k8s!(VolumeResourceRequirements { requests }),
            volume_name,
        });
        let claim = json!(k8s!(PersistentVolumeClaim { metadata, spec }));
        kube.apply(FIELD_MANAGER, &claim).await.map(|()| None)
    }

    async fn update(&self, cx: &Context, config: &VolumeConfig, live: &LiveVolume) -> Started {
        if let LiveVolume::Claim(claim) = live
            && manifest::mark(claim) == Mark::None
        {
            return self.secure(cx, claim).await.map(|()| None);
        }
        let patch = json!({"spec": {"resources": {"requests": {"storage": config.size}}}});
        cx.kube(&self.cluster).await?.merge(&self.claims(), &self.name, &patch).await.map(|()| None)
    }

    async fn delete(&self, cx: &Context, live: &LiveVolume) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        match live {
            LiveVolume::Claim(claim) => {
                if manifest::mark(claim) == Mark::None {
                    self.secure(cx, claim).await?;
                }
                kube.delete(&self.claims(), claim).await?;
                user_workloads::delete_all(&kube, &self.holders(&kube, claim).await?).await?;
            }
            LiveVolume::Released(volumes) => {
                for volume in volumes {
                    kube.delete(&persistent_volumes(), volume).await?;
                }
            }
        }
        Ok(None)
    }
}
