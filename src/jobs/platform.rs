//! A deployment as its cluster shows it, and the tenants in which the caller may work.

use futures::future::{join_all, try_join_all};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::error::{JobError, refused};
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent, Route};
use crate::record::{Key, Record};
use crate::resources::Provider;
use crate::resources::kubernetes::k8s;
use crate::resources::mark::NAME_LABEL;
use crate::spec::Cluster;
use crate::spec::wording::one_of;
use crate::stages::Inputs;
use crate::stages::profiles::{
    KEY, Profile, TENANTS_NAMESPACE, Tenant, profile_name, tenants_name,
};

pub struct Platform {
    pub key: Key,
    pub provider: Provider,
    pub cluster: ClusterAt,
    route: Route,
    /// The workspace first.
    pub tenants: Vec<Tenant>,
}

async fn published<T: DeserializeOwned>(
    kube: &Kube,
    namespace: &str,
    name: &str,
) -> Result<Option<T>, Fault> {
    let found = kube.get(&Collection::new("v1", "ConfigMap", Some(namespace)), name).await?;
    let content =
        found.map(|map| serde_json::from_str(map["data"][KEY].as_str().unwrap_or_default()));
    content.transpose().map_err(|error| {
        Fault::new(FaultClass::Invalid, format!("cannot read ConfigMap {namespace}/{name}: {error}"))
            .with_remedy("use the version of Keelway that deployed it, or have `keelway drift --repair` put it back")
    })
}

fn unpublished(key: &Key) -> JobError {
    refused(
        format!("{key} has published nothing for jobs in its cluster"),
        "deploy it to the end with this version of Keelway. Jobs need `kueue: {}` in its spec",
    )
}

impl Platform {
    pub async fn of_record(provider: &Provider, record: &Record) -> Result<Self, JobError> {
        let (key, route) = (record.key(), Route::of(&record.spec().cluster));
        if record.deployed_spec().is_none() {
            let state = if record.revisions.applied().is_some() {
                "was destroyed"
            } else {
                "has no cluster yet"
            };
            return Err(refused(format!("{key} {state}"), "deploy it first"));
        }
        let found = Self::on(provider, &key, Inputs::of(record).cluster(), route).await;
        found.or_absent()?.flatten().ok_or_else(|| unpublished(&key))
    }

    /// For someone who cannot read its record. A cluster that it did not make does not carry its name.
    pub async fn search(provider: &Provider, key: &Key) -> Result<Option<Self>, Fault> {
        let list = provider.google.container().await?.list_clusters();
        let reply = list.set_parent(format!("projects/{}/locations/-", key.project)).send().await?;
        let (own, others): (Vec<_>, Vec<_>) = (reply.clusters.into_iter()).partition(|cluster| {
            cluster.resource_labels.get(NAME_LABEL).is_some_and(|name| *name == *key.name)
        });
        let look = |cluster: google_cloud_container_v1::model::Cluster| {
            let at = ClusterAt {
                project: key.project.to_string(),
                location: cluster.location,
                name: cluster.name,
            };
            Self::on(provider, key, at, Route::of(&Cluster::default()))
        };
        let is_labelled = !own.is_empty();
        let mut found = Vec::new();
        for outcome in join_all(if is_labelled { own } else { others }.into_iter().map(look)).await
        {
            match outcome {
                Ok(platform) => found.extend(platform),
                Err(fault) if is_labelled && fault.class == FaultClass::Denied => {
                    return Err(fault.with_remedy("ask to be named among a team's `members`"));
                }
                Err(fault) if is_labelled => return Err(fault),
                Err(_) => {}
            }
        }
        if found.len() > 1 {
            let reason = format!(
                "more than one cluster of the project has a deployment called {}",
                key.name
            );
            return Err(
                Fault::new(FaultClass::Invalid, reason).with_remedy("name its record with --state")
            );
        }
        Ok(found.pop())
    }

    async fn on(
        provider: &Provider,
        key: &Key,
        cluster: ClusterAt,
        route: Route,
    ) -> Result<Option<Self>, Fault> {
        let kube = provider.kubernetes.connect(&cluster, &route).await?;
        let tenants = published(&kube, TENANTS_NAMESPACE, &tenants_name(&key.name)).await?;
        Ok(tenants.map(|tenants| Self {
            key: key.clone(),
            provider: provider.clone(),
            cluster,
            route,
            tenants,
        }))
    }

    /// Ask again for each round of calls, since its token runs out.
    pub async fn kube(&self) -> Result<Kube, Fault> {
        self.provider.kubernetes.connect(&self.cluster, &self.route).await
    }

    pub async fn kube_for_streams(&self) -> Result<Kube, Fault> {
        self.provider.kubernetes.connect_for_streams(&self.cluster, &self.route).await
    }

    /// That team's, or else all that the caller may read. Never none.
    pub async fn profiles(&self, team: Option<&str>) -> Result<Vec<Profile>, JobError> {
        let (kube, name) = (self.kube().await?, profile_name(&self.key.name));
        let read = async |tenant: &Tenant| match published(&kube, &tenant.namespace, &name).await {
            Ok(Some(profile)) => Ok(Some(Profile { tenant: tenant.clone(), ..profile })),
            Ok(None) => Err(unpublished(&self.key)),
            Err(fault) if fault.class == FaultClass::Denied => Ok(None),
            Err(fault) => Err(fault.into()),
        };
        let asked =
            self.tenants.iter().filter(|tenant| team.is_none() || tenant.team.as_deref() == team);
        let found = Vec::from_iter(try_join_all(asked.map(read)).await?.into_iter().flatten());
        if found.is_empty() { Err(self.not_a_member(&kube, team).await?) } else { Ok(found) }
    }

    /// Where a new job goes: that team, or else the workspace, or else the caller's only team.
    pub async fn profile_for_work(&self, team: Option<&str>) -> Result<Profile, JobError> {
        let kube = self.kube().await?;
        let own = self.open_to_caller(&kube).await?;
        let chosen = match (team, &own[..]) {
            (Some(_), _) => own.iter().find(|tenant| tenant.team.as_deref() == team),
            (None, [first, others @ ..]) if first.team.is_none() || others.is_empty() => {
                Some(first)
            }
            (None, []) => None,
            (None, several) => {
                return Err(refused("you are in more than one team", add_team(several)));
            }
        };
        let Some(&tenant) = chosen else { return Err(self.not_a_member(&kube, team).await?) };
        let profile = published(&kube, &tenant.namespace, &profile_name(&self.key.name)).await?;
        Ok(Profile { tenant: tenant.clone(), ..profile.ok_or_else(|| unpublished(&self.key))? })
    }

    async fn open_to_caller(&self, kube: &Kube) -> Result<Vec<&Tenant>, Fault> {
        let may_submit = async |tenant: &Tenant| {
            let resource_attributes = k8s!(ResourceAttributes {
                namespace: tenant.namespace.clone(),
                group: "jobset.x-k8s.io",
                resource: "jobsets",
                verb: "create",
            });
            let spec = k8s!(SelfSubjectAccessReviewSpec { resource_attributes });
            let review = kube.create(&json!(k8s!(SelfSubjectAccessReview { spec }))).await?;
            Ok::<_, Fault>(review["status"]["allowed"] == true)
        };
        let answers = try_join_all(self.tenants.iter().map(may_submit)).await?;
        Ok(self
            .tenants
            .iter()
            .zip(answers)
            .filter_map(|(tenant, may)| may.then_some(tenant))
            .collect())
    }

    async fn not_a_member(&self, kube: &Kube, team: Option<&str>) -> Result<JobError, Fault> {
        let is_known = self.tenants.iter().any(|tenant| tenant.team.as_deref() == team);
        let cause = match team {
            Some(team) if is_known => format!("you are not in team {team}"),
            Some(team) => format!("{} has no team {team}", self.key),
            None => format!("you may work in no namespace of {}", self.key),
        };
        let own = self.open_to_caller(kube).await?;
        let remedy = match own.last().map(|tenant| &tenant.team) {
            Some(Some(_)) => add_team(&own),
            Some(None) => "leave --team out".to_owned(),
            None => "ask to be named among a team's `members`".to_owned(),
        };
        Ok(match team.filter(|_| !is_known) {
            Some(_) => refused(cause, format!("{DEPLOY_THE_TEAM}; or else {remedy}")),
            None => refused(cause, remedy),
        })
    }
}

pub const DEPLOY_THE_TEAM: &str = "if it is new in the spec, run `keelway deploy` first";

fn add_team(tenants: &[&Tenant]) -> String {
    format!("give --team {}", one_of(tenants.iter().filter_map(|tenant| tenant.team.as_ref())))
}
