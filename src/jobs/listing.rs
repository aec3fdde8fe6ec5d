//! Reads a namespace's jobs, whoever made them.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use futures::try_join;
use serde_json::{Value, json};

use super::error::{JobError, refused};
use super::job::{
    CANCELLED_LABEL, Cancelled, JOB_LABEL, JOB_SET_LABEL, Job, Kind, RAY_LABEL, RECENT,
};
use super::platform::Platform;
use super::startup::Events;
use super::status::{self, JobStatus, State};
use super::waiting::Queues;
use crate::clock::{Time, between};
use crate::cloud::{Collection, Fault, FaultClass, Kube};
use crate::resources::kubernetes::manifest::{holding, items, text};
use crate::resources::kubernetes::user_workloads::{self, is_going, job_of, label, name};
use crate::resources::kubernetes::{jobset, kueue};
use crate::resources::tasks::probe::is_probe;
use crate::spec::wording::one_of;
use crate::stages::parts::pods::POOL_LABEL;
use crate::stages::profiles::{Profile, Tenant};

type JobKey = (Kind, String);

pub struct Snapshot {
    tenant: Tenant,
    kueue_version: Option<&'static str>,
    pub jobs: Vec<Job>,
}

fn key_of(object: &Value) -> JobKey {
    (Kind::named(text(object, "/kind").unwrap_or_default()), name(object).to_owned())
}

fn job_of_pod(pod: &Value) -> JobKey {
    let labelled = |kind, key| label(pod, key).map(|name| (kind, name.to_owned()));
    // Kueue takes the pods of these one by one.
    let owner = Some(key_of(&job_of(pod)))
        .filter(|(kind, _)| !["", "ReplicaSet", "StatefulSet"].contains(&&*kind.to_string()));
    let own = || (Kind::Pod, name(pod).to_owned());
    labelled(Kind::JobSet, JOB_SET_LABEL)
        .or(labelled(Kind::RayCluster, RAY_LABEL))
        .or(owner)
        .unwrap_or_else(own)
}

fn assemble(
    objects: Vec<Value>,
    workloads: Vec<Value>,
    pods: Vec<Value>,
    cancelled: Vec<Cancelled>,
) -> Vec<Job> {
    let is_part = |object: &Value| {
        items(object, "/metadata/ownerReferences")
            .any(|owner| owner["kind"] == "JobSet" || owner["kind"] == "RayJob")
    };
    let mut jobs = BTreeMap::new();
    let mut part_of = BTreeMap::new();
    for object in objects
        .into_iter()
        .filter(|object| !is_part(object) && !is_probe(object) && !is_going(object))
    {
        let key = key_of(&object);
        if let Some(cluster) = text(&object, "/status/rayClusterName") {
            part_of.extend(
                [(Kind::RayCluster, cluster.to_owned()), (Kind::Job, key.1.clone())]
                    .map(|part| (part, key.clone())),
            );
        }
        jobs.insert(key.clone(), Job::new(key.0, &key.1, object));
    }
    let of_pods: HashMap<&str, JobKey> =
        pods.iter().map(|pod| (name(pod), job_of_pod(pod))).collect();
    for workload in workloads.into_iter().filter(|workload| !is_going(workload)) {
        let owner = job_of(&workload);
        let key = match key_of(&owner) {
            (Kind::Pod, pod) if let Some(key) = of_pods.get(&*pod) => key.clone(),
            key @ (Kind::JobSet | Kind::Job | Kind::RayJob, _) => match jobs.get(&key) {
                Some(job) if job.object["metadata"]["uid"] == owner["metadata"]["uid"] => key,
                _ => continue,
            },
            key => key,
        };
        let job = jobs.entry(key.clone()).or_insert_with(|| Job::new(key.0, &key.1, owner));
        job.workloads.push(workload);
    }
    for pod in pods {
        let key = job_of_pod(&pod);
        let key = if jobs.contains_key(&key) { &key } else { part_of.get(&key).unwrap_or(&key) };
        // The pods of an earlier job of that name may still be going.
        let is_its = |job: &&mut Job| {
            label(&pod, "jobset.sigs.k8s.io/jobset-uid")
                .is_none_or(|uid| job.object["metadata"]["uid"] == uid)
        };
        if let Some(job) = jobs.get_mut(key).filter(is_its) {
            job.pods.push(pod);
        }
    }
    for own in cancelled {
        let (kind, name) = (Kind::named(&own.kind), own.name.clone());
        jobs.entry((kind.clone(), name.clone()))
            .or_insert(Job { cancelled: Some(own), ..Job::new(kind, &name, json!({})) });
    }
    let mut jobs = Vec::from_iter(jobs.into_values());
    for job in &mut jobs {
        job.workloads.sort_by_key(|workload| {
            (kueue::is_finished(workload), holding(workload, "Admitted").is_some())
        });
    }
    jobs.sort_by_cached_key(Job::created);
    jobs
}

pub async fn cancellations(kube: &Kube, namespace: &str) -> Result<Vec<(Value, Cancelled)>, Fault> {
    let maps =
        kube.select(&Collection::new("v1", "ConfigMap", Some(namespace)), CANCELLED_LABEL).await?;
    let read = |map: Value| {
        serde_json::from_str(text(&map, "/data/job")?).ok().map(|cancelled| (map, cancelled))
    };
    Ok(maps.into_iter().filter_map(read).collect())
}

impl Snapshot {
    /// `pod_labels` is a selector, which spares reading the pods of jobs that are of no interest.
    pub async fn read(
        platform: &Platform,
        tenant: &Tenant,
        pod_labels: &str,
    ) -> Result<Self, Fault> {
        let (kube, namespace) = (platform.kube().await?, Some(&*tenant.namespace));
        let kueue_version = kube.served(kueue::API_VERSIONS).await?;
        let list = |api_version, kind| user_workloads::list(&kube, api_version, kind, namespace);
        let kinds = [(jobset::API_VERSION, "JobSet"), ("batch/v1", "Job"), ("ray.io/v1", "RayJob")];
        let pods = Collection::new("v1", "Pod", namespace);
        let (objects, workloads, pods, cancelled) = try_join!(
            try_join_all(kinds.map(|(api_version, kind)| list(api_version, kind))),
            try_join_all(kueue_version.map(|api_version| list(api_version, "Workload"))),
            kube.select(&pods, pod_labels),
            cancellations(&kube, &tenant.namespace),
        )?;
        let cancelled = cancelled.into_iter().map(|(_, cancelled)| cancelled).collect();
        let jobs = assemble(objects.concat(), workloads.concat(), pods, cancelled);
        Ok(Self { tenant: tenant.clone(), kueue_version, jobs })
    }

    /// For a job that was read before. While it runs, nothing else bears on it, so only it is read.
    pub async fn read_again(
        platform: &Platform,
        tenant: &Tenant,
        job: &Job,
    ) -> Result<Self, Fault> {
        // A RayJob's pods have no label in common.
        let label = job.log_source().label.filter(|_| job.kind != Kind::RayJob);
        let pod_labels = label.map(|(key, value)| format!("{key}={value}")).unwrap_or_default();
        if let (Kind::JobSet | Kind::Job, [workload]) = (&job.kind, &job.workloads[..])
            && job.in_queue("Admitted").is_some()
        {
            let (kube, pods) =
                (platform.kube().await?, Collection::new("v1", "Pod", Some(&tenant.namespace)));
            let again = async |object| kube.get(&Collection::of(object).0, name(object)).await;
            if let (Some(object), Some(workload), pods) =
                try_join!(again(&job.object), again(workload), kube.select(&pods, &pod_labels))?
                && holding(&workload, "Admitted").is_some()
            {
                let jobs = assemble(vec![object], vec![workload], pods, Vec::new());
                if !jobs.is_empty() {
                    return Ok(Self { tenant: tenant.clone(), kueue_version: None, jobs });
                }
            }
        }
        Self::read(platform, tenant, &pod_labels).await
    }

    /// Of several with that name, the newest.
    pub fn job(&self, name: &str) -> Option<&Job> {
        self.jobs.iter().rfind(|job| job.name == name)
    }

    pub fn into_job(self, name: &str) -> Option<Job> {
        self.jobs.into_iter().rfind(|job| job.name == name)
    }

    /// It reads what explains a wait only if one of `jobs` waits.
    pub async fn statuses(
        &self,
        platform: &Platform,
        jobs: &[&Job],
    ) -> Result<Vec<JobStatus>, Fault> {
        let kube = platform.kube().await?;
        let open = || jobs.iter().filter(|job| status::ending(job).is_none());
        let mut others = Vec::new();
        if let Some(api_version) =
            self.kueue_version.filter(|_| open().any(|job| job.in_queue("QuotaReserved").is_none()))
        {
            let queues = Collection::new(api_version, "ClusterQueue", None);
            let read = async |tenant: &Tenant| match kube
                .get(&queues, tenant.cluster_queue.as_deref().unwrap_or_default())
                .await
            {
                Err(fault) if fault.class == FaultClass::Denied => Ok(None),
                found => found.map(|queue| queue.map(|queue| (tenant.to_string(), queue))),
            };
            let peers = platform.tenants.iter().filter(|tenant| **tenant != self.tenant);
            others.extend(try_join_all(peers.map(read)).await?.into_iter().flatten());
        }
        self.statuses_beside(&kube, jobs, &others).await
    }

    /// `others` are the other tenants, each with its ClusterQueue.
    pub async fn statuses_beside(
        &self,
        kube: &Kube,
        jobs: &[&Job],
        others: &[(String, Value)],
    ) -> Result<Vec<JobStatus>, Fault> {
        let mut events = Vec::new();
        if jobs.iter().filter(|job| status::ending(job).is_none()).any(|job| {
            job.live_pods().filter(|pod| pod["status"]["phase"] == "Running").count() < job.width()
        }) {
            events =
                kube.list(&Collection::new("v1", "Event", Some(&self.tenant.namespace))).await?;
        }
        let (queues, events) = (Queues::new(&self.jobs, others), Events::new(&events));
        Ok(jobs.iter().map(|job| JobStatus::of(job, &self.tenant, &queues, &events)).collect())
    }
}

/// Only for a job of `keelway run`, since others may select pools that Keelway never knew.
fn lost_pool<'a>(job: &'a Job, profile: &Profile) -> Option<&'a str> {
    let pod = job.object.pointer("/spec/replicatedJobs/0/template/spec/template")?;
    label(pod, JOB_LABEL)?;
    let pool = pod["spec"]["nodeSelector"][POOL_LABEL].as_str()?;
    profile.pools.iter().all(|known| known.shape.name != pool).then_some(pool)
}

/// Oldest first. Without a `name`, those that ended long ago are left out.
pub async fn list(
    platform: &Platform,
    profiles: &[Profile],
    name: Option<&str>,
    now: Time,
) -> Result<Vec<JobStatus>, Fault> {
    let is_wanted = |job: &&Job| match name {
        Some(name) => job.name == name,
        None => status::ended_at(job).is_none_or(|end| between(end, now) < RECENT),
    };
    let read = async |profile: &Profile| {
        let snapshot = Snapshot::read(platform, &profile.tenant, "").await?;
        let jobs = Vec::from_iter(snapshot.jobs.iter().filter(is_wanted));
        let mut statuses = snapshot.statuses(platform, &jobs).await?;
        for (job, status) in jobs.iter().zip(&mut statuses) {
            if let (State::Queued | State::Starting, Some(pool)) =
                (status.state, lost_pool(job, profile))
            {
                status.reason = format!(
                    "its pool {pool} is no longer in the spec; restore the pool, or cancel the job"
                );
            }
        }
        Ok::<_, Fault>(statuses)
    };
    let mut all = Vec::new();
    for some in profiles.chunks(8) {
        all.extend(try_join_all(some.iter().map(read)).await?.into_iter().flatten());
    }
    all.sort_by_key(|status| status.created_at);
    Ok(all)
}

/// The job of that name, with the profile of its tenant.
pub async fn find<'a>(
    platform: &Platform,
    profiles: &'a [Profile],
    name: &str,
) -> Result<Option<(&'a Profile, Job)>, JobError> {
    let mut found = Vec::new();
    for some in profiles.chunks(8) {
        let snapshots =
            try_join_all(some.iter().map(|profile| Snapshot::read(platform, &profile.tenant, "")))
                .await?;
        found.extend(
            some.iter()
                .zip(snapshots)
                .filter_map(|(profile, snapshot)| Some((profile, snapshot.into_job(name)?))),
        );
    }
    // No flag names the workspace, so its job is the one that is meant, unless only a team's is live.
    found.sort_by_key(|(_, job)| status::ending(job).is_some());
    if found.len() > 1 && found[0].0.tenant.team.is_some() {
        let teams = one_of(found.iter().filter_map(|(profile, _)| profile.tenant.team.as_ref()));
        return Err(refused(
            format!("more than one job is called {name}"),
            format!("give --team {teams}"),
        ));
    }
    Ok(found.into_iter().next())
}
