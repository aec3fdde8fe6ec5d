//! Checks a job against its cluster, and hands it in.

use std::path::Path;

use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::error::{JobError, refused};
use super::fast_network;
use super::job::{JOB_LABEL, Job, Kind};
use super::listing::Snapshot;
use super::manifests::{self, Manifests};
use super::placement::Placement;
use super::platform::Platform;
use super::request::{Request, SecretEntry};
use super::status;
use super::workdir::Archive;
use crate::catalog::{self, NcclPlugin};
use crate::cloud::{Collection, Fault, FaultClass, Kube};
use crate::resources::kubernetes::user_workloads::{job_of, label};
use crate::spec::wording::{comma_list, count, one_of};
use crate::stages::parts::compute_domains;
use crate::stages::parts::pods::{GPU, TPU};
use crate::stages::profiles::{Profile, Queue};

pub struct Submission {
    job_set: Value,
    compute_domain: Option<Value>,
    archive: Option<Archive>,
    /// An ended job of the same name.
    replaced: Option<Job>,
    /// What it runs on.
    pub summary: String,
    pub notes: Vec<String>,
    pub gpus: u64,
    /// The fast network that its pods are on.
    pub plugin: Option<NcclPlugin>,
}

impl Submission {
    /// Changes nothing.
    pub async fn prepare(
        platform: &Platform,
        profile: &Profile,
        request: &Request,
    ) -> Result<Self, JobError> {
        let no_queue = || {
            refused(
                format!("{} has no queue", platform.key),
                "add `kueue: {}` to its spec, and deploy",
            )
        };
        let queue = profile.queue.as_ref().ok_or_else(no_queue)?;
        let (placement, kube) = (&Placement::choose(profile, request)?, platform.kube().await?);
        check_operators(&kube, queue, request, placement).await?;
        for (variable, entry) in &request.secrets {
            check_secret(&kube, &profile.tenant.namespace, variable, entry).await?;
        }
        check_name_is_free(&kube, profile, &request.name).await?;
        let replaced = namesake(platform, profile, &request.name).await?;
        let folder = request.asked.workdir.as_ref();
        let archive = folder.map(|folder| Archive::of(Path::new(folder), profile)).transpose()?;
        let (deployment, path) =
            (&*platform.key.name, archive.as_ref().map(|archive| archive.path.clone()));
        let manifests = Manifests { deployment, profile, queue, request, placement, archive: path };
        let (job_set, compute_domain) = manifests.build();
        match kube.rehearse_create(&job_set).await {
            Err(fault) if fault.class == FaultClass::Invalid => {
                return Err(refused(
                    format!("the cluster refuses this job: {}", fault.reason),
                    "change the job as that says",
                ));
            }
            Err(fault) if fault.class != FaultClass::Conflict => return Err(fault.into()),
            _ => {}
        }
        let mut notes = notes(profile, placement);
        notes.extend(
            replaced.as_ref().map(|_| "it takes the place of an ended job of that name".to_owned()),
        );
        notes.extend(archive.as_ref().map(|archive| {
            format!("it gets {} through gs://{}", count(archive.files, "file"), archive.bucket)
        }));
        Ok(Self {
            job_set,
            compute_domain,
            archive,
            replaced,
            summary: summary(profile, request, placement),
            notes,
            gpus: u64::from(placement.count(GPU)) * u64::from(placement.pods()),
            plugin: placement.network().map(|network| network.plugin),
        })
    }

    /// A Kubernetes `List`.
    pub fn objects(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter([&self.job_set].into_iter().chain(&self.compute_domain))})
    }

    pub async fn send(&self, platform: &Platform, progress: &ProgressBar) -> Result<(), Fault> {
        if let Some(archive) = &self.archive {
            archive.upload(&platform.provider.google, progress).await?;
        }
        let (kube, job_sets) = (platform.kube().await?, Collection::of(&self.job_set).0);
        if let Some(old) = &self.replaced {
            kube.delete(&job_sets, &old.object).await?;
        }
        let made = kube.create(&self.job_set).await.map_err(|fault| match fault.class {
            FaultClass::Transient => fault.with_remedy(
                "it may have been made all the same: see `keelway jobs` before you run it again",
            ),
            FaultClass::Conflict => fault.with_remedy("give --job another name"),
            _ => fault,
        })?;
        let Some(mut domain) = self.compute_domain.clone() else { return Ok(()) };
        let metadata = &made["metadata"];
        domain["metadata"]["ownerReferences"] = json!([{"apiVersion": made["apiVersion"], "kind": made["kind"], "name": metadata["name"], "uid": metadata["uid"]}]);
        if let Err(fault) = kube.create(&domain).await {
            // Without its domain it would wait for ever.
            kube.delete(&job_sets, &made).await?;
            return Err(fault);
        }
        Ok(())
    }
}

async fn check_operators(
    kube: &Kube,
    queue: &Queue,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<(), JobError> {
    if request.timeout().is_some() && !queue.has_timeouts {
        return Err(refused(
            "this cluster's Kueue is too old to hold a timeout",
            "leave --timeout out, or have `kueue.version` raised",
        ));
    }
    if !placement.needs_compute_domain() {
        return Ok(());
    }
    if !queue.admits_compute_domains {
        let cause =
            "a job on several A4X nodes needs a Kueue of v0.18 or later that Keelway installed";
        return Err(refused(cause, "give --nodes 1, or have that Kueue deployed"));
    }
    match kube.served(&[&format!("{}/v1beta1", compute_domains::GROUP)]).await? {
        Some(_) => Ok(()),
        None => Err(refused(
            "a job on several A4X nodes needs a compute domain, and the cluster lacks NVIDIA's DRA driver",
            "give --nodes 1, or have the Helm chart nvidia-dra-driver-gpu installed",
        )),
    }
}

/// The reference is not repeated, in case it is the value.
async fn check_secret(
    kube: &Kube,
    namespace: &str,
    variable: &str,
    own: &SecretEntry,
) -> Result<(), JobError> {
    match kube.get(&Collection::new("v1", "Secret", Some(namespace)), &own.secret).await {
        Ok(Some(secret)) if secret["data"].get(&own.entry).is_some() => Ok(()),
        Ok(Some(secret)) => {
            let entries = secret["data"].as_object().into_iter().flat_map(|entries| entries.keys());
            Err(refused(
                format!("the Secret for {variable} has no such entry"),
                format!("name one of its entries: {}", comma_list(entries)),
            ))
        }
        Ok(None) => Err(refused(
            format!("the Secret for {variable} is not in namespace {namespace}"),
            format!(
                "make it: kubectl -n {namespace} create secret generic SECRET --from-file=ENTRY=FILE"
            ),
        )),
        // A pod may use a Secret that its author cannot read.
        Err(fault) if fault.class == FaultClass::Denied => Ok(()),
        Err(fault) => Err(fault.into()),
    }
}

/// JobSet would take any Service of that name for the one that gives its pods their addresses.
async fn check_name_is_free(kube: &Kube, profile: &Profile, name: &str) -> Result<(), JobError> {
    match kube.get(&Collection::new("v1", "Service", Some(&profile.tenant.namespace)), name).await?
    {
        Some(service) if job_of(&service)["kind"] != "JobSet" => Err(refused(
            format!("{} has a Service called {name}", profile.tenant),
            format!("give --job {name:.36}-job"),
        )),
        _ => Ok(()),
    }
}

async fn namesake(
    platform: &Platform,
    profile: &Profile,
    name: &str,
) -> Result<Option<Job>, JobError> {
    let snapshot =
        Snapshot::read(platform, &profile.tenant, &format!("{JOB_LABEL}={name}")).await?;
    match snapshot.into_job(name).filter(|job| job.cancelled.is_none()) {
        Some(job)
            if job.kind == Kind::JobSet
                && label(&job.object, JOB_LABEL).is_some()
                && status::ending(&job).is_some() =>
        {
            Ok(Some(job))
        }
        Some(_) => Err(refused(
            format!("{} already has a job called {name}", profile.tenant),
            "give --job another name, or stop that one with `keelway cancel`",
        )),
        None => Ok(None),
    }
}

fn summary(profile: &Profile, request: &Request, placement: &Placement) -> String {
    let nodes = match placement.slices {
        1 => count(placement.hosts as usize, "node"),
        slices => format!("{slices} slices of {} nodes", placement.hosts),
    };
    let noun = if placement.count(TPU) > 0 { "TPU chip" } else { "GPU" };
    let accelerators = count(placement.total_accelerators() as usize, noun);
    let parts = [
        Some(nodes),
        placement.pool_names.first().map(|_| format!("of pool {}", one_of(&placement.pool_names))),
        Some(format!(
            "with {}",
            if placement.accelerators.is_some() { &accelerators } else { "no accelerator" }
        )),
        placement.network().map(|network| format!("on {}", fast_network::names(network.plugin).0)),
    ];
    format!(
        "{}, from the image {}",
        Vec::from_iter(parts.into_iter().flatten()).join(" "),
        manifests::image(profile, request, placement)
    )
}

fn notes(profile: &Profile, placement: &Placement) -> Vec<String> {
    let (Some(pool), mut notes) = (placement.pool, Vec::new()) else { return Vec::new() };
    if placement.hosts > 1
        && placement.network().is_none()
        && catalog::fabric(&pool.shape.machine_type).is_some()
    {
        notes.push(match pool.network {
            Some(_) => format!("its nodes talk over the SLOW network, since only a pod with all {} GPUs gets the fast one", pool.shape.gpu_count()),
            None => format!("its nodes talk over the SLOW network, since this deployment made no GPU networks for pool {}", pool.shape.name),
        });
    }
    let quotas = profile
        .pools
        .iter()
        .filter(|other| other.group == pool.group)
        .filter_map(|other| other.quota);
    if let Some(own) =
        quotas.reduce(u64::saturating_add).filter(|own| placement.total_accelerators() > *own)
    {
        notes.push(format!(
            "it asks for {} accelerators and the team's quota there is {own}, so it borrows, and can be preempted",
            placement.total_accelerators()
        ));
    }
    notes
}
