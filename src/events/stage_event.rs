//! Stage events. They only wake a handler, so they carry an address and nothing else.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{Content, Delivery, PubsubMessage, SERVICE_SOURCE, event_type};
use crate::clock::Time;
use crate::ids::digest;
use crate::record::{Key, Record, ResourceId, Stage, Uid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
pub enum Milestone {
    #[strum(to_string = "deploy.accepted")]
    DeployAccepted,
    #[strum(to_string = "destroy.accepted")]
    DestroyAccepted,
    #[strum(to_string = "project.enabled")]
    ProjectEnabled,
    #[strum(to_string = "preflight.passed")]
    PreflightPassed,
    #[strum(to_string = "removal.done")]
    RemovalDone,
    #[strum(to_string = "network.ready")]
    NetworkReady,
    #[strum(to_string = "fabric.ready")]
    FabricReady,
    #[strum(to_string = "accounts.ready")]
    AccountsReady,
    #[strum(to_string = "storage.ready")]
    StorageReady,
    #[strum(to_string = "cluster.ready")]
    ClusterReady,
    #[strum(to_string = "nodepools.ready")]
    NodePoolsReady,
    #[strum(to_string = "workspace.ready")]
    WorkspaceReady,
    #[strum(to_string = "kueue.ready")]
    KueueReady,
    #[strum(to_string = "queues.ready")]
    QueuesReady,
    #[strum(to_string = "ray.ready")]
    RayReady,
    #[strum(to_string = "tensorboard.ready")]
    TensorboardReady,
    #[strum(to_string = "deployment.ready")]
    DeploymentReady,
    #[strum(to_string = "deployment.failed")]
    DeploymentFailed,
    #[strum(to_string = "deployment.destroyed")]
    DeploymentDestroyed,
    #[strum(to_string = "deployment.expiring")]
    DeploymentExpiring,
    #[strum(to_string = "deployment.drifted")]
    DeploymentDrifted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StageEvent {
    pub milestone: Milestone,
    pub about: About,
}

/// The data of every event on the stage topic.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "StageEventData")]
pub struct About {
    #[serde(flatten)]
    pub key: Key,
    pub uid: Uid,
    pub revision: u64,
    /// Only on keelway.deployment.expiring.v1.
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Time>,
    /// Only on keelway.deployment.drifted.v1, like `checkedAt`.
    pub drifted: Option<Vec<ResourceId>>,
    #[schemars(with = "Option<String>")]
    pub checked_at: Option<Time>,
    /// Only on the copy of an event that a timer delivers.
    pub timer: Option<Timer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timer {
    pub stage: Stage,
    #[schemars(with = "String")]
    pub due: Time,
}

impl StageEvent {
    pub fn new(milestone: Milestone, record: &Record) -> Self {
        let (key, uid) = (record.key(), record.uid.clone());
        Self {
            milestone,
            about: About {
                key,
                uid,
                revision: record.revision(),
                expires_at: None,
                drifted: None,
                checked_at: None,
                timer: None,
            },
        }
    }

    pub fn timed(mut self, stage: Stage, due: Time) -> Self {
        self.about.timer = Some(Timer { stage, due });
        self
    }

    /// The same for every repeat, so that followers can drop duplicates and equal timers merge.
    pub fn id(&self) -> String {
        let About { uid, revision, timer, expires_at, checked_at, .. } = &self.about;
        digest(match (timer, expires_at.or(*checked_at)) {
            (Some(Timer { stage, due }), _) => {
                format!("{uid} {revision} {stage} {}", due.timestamp_millis())
            }
            (None, Some(time)) => format!("{uid} {} {}", self.milestone, time.timestamp_millis()),
            (None, None) => format!("{uid} {revision} {}", self.milestone),
        })
    }

    pub fn message(&self) -> PubsubMessage {
        let ty = event_type(self.milestone);
        PubsubMessage::event(&self.id(), SERVICE_SOURCE, &ty, &self.about.key, &self.about)
    }

    pub fn read(delivery: &Delivery) -> Option<Self> {
        let Ok(Content::Event { ty, data }) = &delivery.content else { return None };
        let milestone = Milestone::iter().find(|milestone| event_type(milestone) == *ty)?;
        Some(Self { milestone, about: serde_json::from_slice(data).ok()? })
    }
}
