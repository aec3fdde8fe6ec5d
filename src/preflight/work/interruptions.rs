//! What a change does to a cluster's users: the pods that it stops, and the data in what it removes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::activity::{Activity, ObjectRef};
use super::scope::{self, Scope};
use crate::cloud::{ClusterAt, Collection, Fault, Kube, OrAbsent, Route};
use crate::record::{Inventory, Locator, Record, ResourceId};
use crate::resources::google::user_data::{Losing, UserData};
use crate::resources::kubernetes::sharing::is_used_by_others;
use crate::resources::kubernetes::user_volumes;
use crate::resources::kubernetes::user_workloads::{namespace, title};
use crate::resources::tasks::cluster_cleanup;
use crate::resources::{Change, Impact, Provider};
use crate::spec::wording::comma_list;
use crate::stages::{Inputs, graph};

const MOST_JOBS_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Interruption {
    /// The top owner, such as `Job research/train`.
    pub what: String,
    /// The resource whose change does it.
    pub cause: ResourceId,
    /// Those of its pods that are stopped.
    #[serde(skip)]
    pub pods: Vec<String>,
    /// Stopping it takes consent. What only stands ready does not.
    #[serde(skip)]
    pub is_work: bool,
    /// The job itself is deleted, and not only its pods.
    #[serde(skip)]
    pub is_final: bool,
}

#[derive(Debug, Default)]
pub struct Disruption {
    pub interruptions: Vec<Interruption>,
    /// Users' data in what is removed.
    pub user_data: Inventory,
    pub warnings: BTreeSet<String>,
}

/// What is done to a resource that can stop what runs on it.
#[derive(Clone, Debug)]
pub enum Disturbance {
    Removal,
    Update(Vec<Change>),
}

pub type Disturbed = BTreeMap<ResourceId, Disturbance>;

impl Disturbance {
    /// None if these changes stop nothing.
    pub fn of_update(changes: &[Change]) -> Option<Self> {
        let stopping = changes.iter().filter(|change| change.impact == Impact::Restart);
        let stopping: Vec<Change> = stopping.cloned().collect();
        (!stopping.is_empty()).then_some(Self::Update(stopping))
    }
}

/// Whether a change to it can stop work that nobody gave up. A queue that is deleted drains.
pub fn may_interrupt(locator: &Locator, is_deleted: bool) -> bool {
    let scope = Scope::of_removal(locator);
    scope.is_some_and(|(_, scope)| !(is_deleted && matches!(scope, Scope::Queue(_))))
}

/// One disturbed resource.
struct Cause<'a> {
    id: &'a ResourceId,
    cluster: ClusterAt,
    scopes: Vec<Scope>,
    /// It is changed or replaced, and not removed for good.
    is_wanted: bool,
}

fn causes<'a>(record: &'a Record, disturbed: &'a Disturbed) -> Vec<Cause<'a>> {
    let desired = graph(&Inputs::of(record));
    let configs: BTreeMap<&ResourceId, &Value> = desired
        .iter()
        .filter_map(|desired| Some((&desired.id, desired.config.as_ref()?)))
        .collect();
    let cause = |(id, disturbance): (&'a ResourceId, &'a Disturbance)| {
        let locator = &record.inventory.get(id)?.locator;
        let (cluster, whole) = Scope::of_removal(locator)?;
        let scopes = match (disturbance, configs.get(id)) {
            (Disturbance::Update(changes), Some(config)) => {
                let scope = |change| Scope::of_change(locator, change, config);
                changes.iter().filter_map(scope).collect()
            }
            _ => vec![whole],
        };
        Some(Cause { id, cluster, scopes, is_wanted: configs.contains_key(id) })
    };
    let mut causes: Vec<Cause> = disturbed.iter().filter_map(cause).collect();
    match causes.iter().position(|cause| matches!(cause.scopes[..], [Scope::Cluster])) {
        Some(whole) => vec![causes.swap_remove(whole)],
        None => causes,
    }
}

pub async fn find(
    provider: &Provider,
    record: &Record,
    disturbed: &Disturbed,
) -> Result<Disruption, Fault> {
    let (causes, mut found) = (causes(record, disturbed), Disruption::default());
    let Some(Cause { cluster, .. }) = causes.first() else { return Ok(found) };
    let kube = provider.kubernetes.connect(cluster, &Route::of(&record.spec().cluster)).await;
    let Some(kube) = kube.or_absent()? else { return Ok(found) };
    let activity = Activity::read(&kube).await?;
    for cause in &causes {
        if stays_for_others(&kube, record, cause).await? {
            continue;
        }
        // What is deleted with all that is in it: the whole cluster, or one namespace.
        let emptied = match &cause.scopes[..] {
            [Scope::Cluster] => Some(None),
            [Scope::Namespace(name)] => Some(Some(name.as_str())),
            _ => None,
        };
        let interruption = |what, pods, is_work| Interruption {
            what,
            cause: cause.id.clone(),
            pods,
            is_work,
            is_final: emptied.is_some(),
        };
        let stopped = scope::stopped(&kube, &activity, &cause.scopes).await?;
        if let ([Scope::Pool(pool)], false) = (&cause.scopes[..], cause.is_wanted) {
            let mut waiting = activity.selecting(pool);
            waiting.retain(|owner| !stopped.contains_key(owner));
            found.warnings.extend(left_waiting(cause.id, &waiting));
        }
        for (owner, stopped) in stopped {
            let why = activity.why_unknown(&owner);
            found.warnings.extend(why.map(|why| format!("{owner} counts as busy, as {why}")));
            let pods = stopped.pods.into_iter().collect();
            found.interruptions.push(interruption(owner.to_string(), pods, stopped.is_work));
        }
        let Some(only_in) = emptied else { continue };
        let mut balanced = cluster_cleanup::load_balanced(&kube, &record.uid).await?;
        balanced.retain(|object| only_in.is_none_or(|name| namespace(object) == name));
        found.interruptions.extend(balanced.iter().map(|object| {
            interruption(format!("{} and its load balancer", title(object)), Vec::new(), false)
        }));
        let (cluster, spared) = (&cause.cluster, &record.choices.adopted.spared_volumes);
        let volumes = user_volumes::read(&kube, only_in, spared).await?;
        let losing = only_in.map_or(Losing::Cluster, |_| Losing::Namespace);
        let data = UserData::find(&provider.google, cluster, losing, &volumes).await?;
        found.user_data.extend(data.entries);
        found.warnings.extend(data.unrecorded.iter().map(|what| format!("still billing: {what}")));
    }
    found.interruptions.sort();
    Ok(found)
}

fn left_waiting(pool: &ResourceId, jobs: &BTreeSet<&ObjectRef>) -> Option<String> {
    let named = comma_list(jobs.iter().take(MOST_JOBS_NAMED));
    let more = match jobs.len().saturating_sub(MOST_JOBS_NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!jobs.is_empty())
        .then(|| format!("the jobs that wait for {pool} cannot start without it: {named}{more}"))
}

/// A namespace that deployments share goes only with the last of them.
async fn stays_for_others(kube: &Kube, record: &Record, cause: &Cause<'_>) -> Result<bool, Fault> {
    let [Scope::Namespace(name)] = &cause.scopes[..] else { return Ok(false) };
    let live = kube.get(&Collection::new("v1", "Namespace", None), name).await?;
    Ok(live.is_none_or(|live| is_used_by_others(&live, &record.uid)))
}
