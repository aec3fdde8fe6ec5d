//! Reads and edits an IAM policy. All that one deployment asks of a policy at one time takes one
//! read, or one read-modify-write. The rest of the policy is written back untouched.

use std::sync::Arc;

use google_cloud_iam_v1::model::{GetPolicyOptions, Policy};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Account;
use crate::cloud::{Api, Edit, Fault, FaultClass, Google, OrAbsent, Outcomes, bucket_path};
use crate::ids::sha256;
use crate::resources::Context;
use crate::resources::google::artifact_registry::Registry;
use crate::resources::google::backend_service::Backend;
use crate::resources::google::team_logs::TeamLogs;
use crate::spec::KeyName;

/// How often a refused write is split, to find the members that Google objects to.
const MOST_SPLITS: usize = 10;

/// What has a policy.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    Project(String),
    Account(Account),
    Bucket(String),
    /// Who may pass its IAP.
    Backend(Backend),
    Registry(Registry),
    Logs(TeamLogs),
    Key(KeyName),
}

impl Holder {
    pub fn api(&self) -> Api {
        match self {
            Self::Project(_) => Api::CloudResourceManager,
            Self::Account(_) => Api::Iam,
            Self::Bucket(_) => Api::Storage,
            Self::Backend(_) => Api::Iap,
            Self::Registry(_) => Api::ArtifactRegistry,
            Self::Logs(_) => Api::Logging,
            Self::Key(_) => Api::CloudKms,
        }
    }

    /// None if the holder does not exist.
    pub async fn policy(&self, cx: &Context) -> Result<Option<Arc<Policy>>, Fault> {
        let (holder, own) = (self.clone(), cx.clone());
        let read = move |_| async move {
            let Some(path) = holder.path(&own).await.or_absent()? else { return Ok(None) };
            Ok(holder.read(own.google(), &path).await.or_absent()?.map(Arc::new))
        };
        cx.provider.policies.reads.join(self.batch(cx), (), read).await.1
    }

    /// The policy carries its etag, so a rival's write gives a conflict and the engine starts over.
    pub async fn edit(&self, cx: &Context, edits: Vec<Edit>) -> Result<(), Fault> {
        let (holder, own) = (self.clone(), cx.clone());
        let write = move |all: Vec<Vec<Edit>>| async move {
            let outcomes = holder.read_modify_write(&own, &all).await;
            Outcomes::from(outcomes.unwrap_or_else(|fault| vec![Err(fault); all.len()]))
        };
        let (place, outcomes) = cx.provider.policies.edits.join(self.batch(cx), edits, write).await;
        outcomes.get(place).cloned().unwrap_or(Ok(()))
    }

    fn batch(&self, cx: &Context) -> String {
        json!([cx.call.owner.uid, self]).to_string()
    }

    /// What came of each caller's edits. One member that Google refuses does not fail the others.
    async fn read_modify_write(
        &self,
        cx: &Context,
        edits: &[Vec<Edit>],
    ) -> Result<Vec<Result<(), Fault>>, Fault> {
        let (path, locks) = (self.path(cx).await?, &cx.provider.policies.locks);
        let _lock = locks[usize::from(sha256(&path)[0]) % locks.len()].lock().await;
        let mut policy = self.read(cx.google(), &path).await?;
        let mut outcomes = vec![Ok(()); edits.len()];
        let (mut groups, mut splits) = (vec![Vec::from_iter(0..edits.len())], 0);
        while let Some(group) = groups.pop() {
            let mut edited = policy.clone();
            for place in &group {
                edits[*place].iter().for_each(|edit| edit.apply(&mut edited));
            }
            if edited == policy {
                continue;
            }
            match self.write(cx.google(), &path, edited).await {
                Ok(written) => policy = written,
                Err(fault) if group.len() > 1 && splits < MOST_SPLITS && blames_member(&fault) => {
                    splits += 1;
                    groups.extend(split(group, edits, &fault.reason));
                }
                Err(fault) => group.iter().for_each(|place| outcomes[*place] = Err(fault.clone())),
            }
        }
        Ok(outcomes)
    }

    async fn path(&self, cx: &Context) -> Result<String, Fault> {
        Ok(match self {
            Self::Project(project) => format!("projects/{project}"),
            Self::Account(account) => account.path(),
            Self::Bucket(bucket) => bucket_path(bucket),
            Self::Backend(backend) => backend.iap_path(cx).await?,
            Self::Registry(registry) => registry.path(),
            Self::Key(key) => key.to_string(),
            Self::Logs(logs) => logs.view(&cx.call.owner.uid),
        })
    }

    async fn read(&self, google: &Google, path: &str) -> Result<Policy, Fault> {
        // An older version hides conditions, and writing that back would erase them.
        let options = GetPolicyOptions::new().set_requested_policy_version(3);
        macro_rules! read {
            ($client:expr) => {
                $client.get_iam_policy().set_resource(path).set_options(options).send().await
            };
        }
        Ok(match self {
            Self::Project(_) => read!(google.projects().await?),
            Self::Account(_) => read!(google.iam().await?),
            Self::Bucket(_) => read!(google.buckets().await?),
            Self::Backend(_) => read!(google.iap().await?),
            Self::Registry(_) => read!(google.registries().await?),
            Self::Key(_) => read!(google.keys().await?),
            Self::Logs(_) => {
                return of_logs(google, path, "get", json!({"options": options})).await;
            }
        }?)
    }

    async fn write(&self, google: &Google, path: &str, policy: Policy) -> Result<Policy, Fault> {
        macro_rules! write {
            ($client:expr) => {
                $client.set_iam_policy().set_resource(path).set_policy(policy).send().await
            };
        }
        Ok(match self {
            Self::Project(_) => write!(google.projects().await?),
            Self::Account(_) => write!(google.iam().await?),
            Self::Bucket(_) => write!(google.buckets().await?),
            Self::Backend(_) => write!(google.iap().await?),
            Self::Registry(_) => write!(google.registries().await?),
            Self::Key(_) => write!(google.keys().await?),
            Self::Logs(_) => return of_logs(google, path, "set", json!({"policy": policy})).await,
        }?)
    }
}

/// Logging's client has no calls for a view's policy.
async fn of_logs(google: &Google, view: &str, verb: &str, body: Value) -> Result<Policy, Fault> {
    google
        .rest(Api::Logging, Method::POST, &format!("v2/{view}:{verb}IamPolicy"), Some(&body))
        .await
}

fn blames_member(fault: &Fault) -> bool {
    matches!(fault.class, FaultClass::Invalid | FaultClass::Lagging)
}

/// Those whose member `reason` names and the others, or else two halves.
fn split(mut group: Vec<usize>, edits: &[Vec<Edit>], reason: &str) -> [Vec<usize>; 2] {
    let reason = reason.to_lowercase();
    let is_named = |edit: &Edit| {
        let (Edit::Add(membership) | Edit::Remove(membership) | Edit::Purge(membership)) = edit;
        let who = membership.member.split_once(':').map(|(_, who)| who.to_lowercase());
        who.is_some_and(|who| reason.contains(&who))
    };
    let (named, others): (Vec<usize>, Vec<usize>) =
        group.iter().partition(|place| edits[**place].iter().any(is_named));
    if named.is_empty() || others.is_empty() {
        let half = group.split_off(group.len() / 2);
        return [group, half];
    }
    [named, others]
}
