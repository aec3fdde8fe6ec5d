//! The images that a spec runs, and whether the project's Binary Authorization policy admits them.

use std::collections::{BTreeMap, BTreeSet};

use google_cloud_binaryauthorization_v1::model::Policy;
use google_cloud_binaryauthorization_v1::model::admission_rule::{EnforcementMode, EvaluationMode};
use google_cloud_binaryauthorization_v1::model::policy::GlobalPolicyEvaluationMode;
use serde::Serialize;
use serde_json::Value;

use crate::cloud::{Fault, Google};
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::Provider;
use crate::resources::kubernetes::jobset::{self, JobSet};
use crate::resources::kubernetes::kueue_operator::Kueue;
use crate::resources::kubernetes::manifest::visit_images;
use crate::resources::kubernetes::operator::as_installed;
use crate::spec::wording::comma_list;
use crate::spec::{NodePool, Spec};
use crate::stages::parts::images;
use crate::stages::{Inputs, Report, fabric, graph};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Where its makers publish it.
    pub source: String,
    /// What the cluster pulls.
    pub image: String,
    /// Only a job that names no image runs it.
    pub is_default_for_jobs: bool,
}

fn images_in(objects: impl IntoIterator<Item = Value>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for mut object in objects {
        visit_images(&mut object, &mut |image| found.extend([image.clone()]));
    }
    found
}

fn of_graph(inputs: &Inputs) -> BTreeSet<String> {
    images_in(graph(inputs).iter().filter_map(|desired| desired.config.clone()))
}

/// In the order of their sources. GKE's own add-ons are not among them.
pub async fn list(provider: &Provider, inputs: &Inputs<'_>) -> Result<Vec<Image>, Fault> {
    let (spec, version) = (inputs.spec, inputs.kueue_version());
    let operators = version
        .into_iter()
        .flat_map(|version| [Kueue::bundle(version), JobSet::bundle(jobset::VERSION)]);
    let releases = Vec::from_iter(
        operators.chain(fabric::plugins(spec).into_iter().map(|name| name.release())),
    );
    let mut own = BTreeSet::new();
    for release in releases {
        let bundle = provider.bundles.load(&release).await?;
        let with_pods =
            bundle.objects.iter().filter(|object| object["spec"].get("template").is_some());
        own.extend(images_in(with_pods.map(|object| as_installed(object, ""))));
    }
    let fabrics = spec.node_pools.iter().filter_map(NodePool::fabric);
    let sidecars = fabrics.filter_map(|fabric| images::sidecar(fabric.nccl_plugin));
    let may_have_gpus = spec.cluster.existing
        || inputs.is_autopilot()
        || spec.node_pools.iter().any(|pool| pool.accelerator().is_some());
    let defaults = Vec::from_iter(
        [images::OTHER_JOB].into_iter().chain(may_have_gpus.then_some(images::GPU_JOB)),
    );
    let for_jobs =
        sidecars.chain([images::PROBE]).chain(defaults.clone()).filter(|_| version.is_some());
    own.extend(for_jobs.map(str::to_owned));

    let mut all = BTreeMap::from_iter(own.into_iter().map(|source| {
        let is_default = defaults.contains(&source.as_str());
        ((spec.image(&source), source), is_default)
    }));
    // A user's own image is pulled as it is written, which shows in a graph that has no mirror.
    let (pulled, plain) = (of_graph(inputs), Spec { image_mirror: None, ..spec.clone() });
    for source in of_graph(&Inputs::unrecorded(&plain, inputs.choices, inputs.inventory)) {
        let names =
            [spec.image(&source), source.clone()].into_iter().filter(|name| pulled.contains(name));
        all.extend(names.map(|name| ((name, source.clone()), false)));
    }
    let mut all = Vec::from_iter(all.into_iter().map(|((image, source), is_default_for_jobs)| {
        Image { source, image, is_default_for_jobs }
    }));
    all.sort_by(|one, other| one.source.cmp(&other.source));
    Ok(all)
}

pub async fn check(provider: &Provider, record: &Record, report: &mut Report) {
    let choices = report.choices.clone();
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    if inputs.spec.cluster.binary_authorization != Some(true) {
        return;
    }
    let read =
        futures::try_join!(policy(&provider.google, &inputs.spec.project), list(provider, &inputs));
    let Some((policy, images)) =
        report.read(Check::Images, "the Binary Authorization policy", read)
    else {
        return;
    };
    if !policy.kubernetes_namespace_admission_rules.is_empty()
        || !policy.kubernetes_service_account_admission_rules.is_empty()
        || !policy.istio_service_identity_admission_rules.is_empty()
    {
        return report.cannot_check(
            Check::Images,
            "the images",
            "the policy has rules by namespace or identity",
        );
    }
    let cluster = format!("{}.{}", inputs.spec.location, inputs.spec.cluster_name());
    let rule =
        policy.cluster_admission_rules.get(&cluster).or(policy.default_admission_rule.as_ref());
    let Some(rule) = rule.filter(|rule| rule.evaluation_mode != EvaluationMode::AlwaysAllow) else {
        return;
    };
    if policy.global_policy_evaluation_mode != GlobalPolicyEvaluationMode::Enable {
        report.warn(Check::Images, "the Binary Authorization policy does not exempt GKE's own images, which are not checked here".to_owned());
    }
    let is_admitted = |image: &str| {
        let is_googles = policy.global_policy_evaluation_mode == GlobalPolicyEvaluationMode::Enable
            && image.starts_with("gke.gcr.io/");
        // Only a digest can have an attestation, and whether it has is not looked up.
        let may_be_attested = rule.evaluation_mode == EvaluationMode::RequireAttestation
            && image.contains("@sha256:");
        is_googles
            || may_be_attested
            || policy
                .admission_whitelist_patterns
                .iter()
                .any(|it| is_exempt(&it.name_pattern, image))
    };
    let refused = images.iter().filter(|it| !is_admitted(&it.image));
    let (defaults, needed): (Vec<_>, Vec<_>) = refused.partition(|it| it.is_default_for_jobs);
    let names = |images: &[&Image]| comma_list(images.iter().map(|it| &it.image));
    if !defaults.is_empty() {
        report.warn(
            Check::Images,
            format!("jobs must give --image, since the policy refuses {}", names(&defaults)),
        );
    }
    let id = ResourceId::new("image-policy", &inputs.spec.project);
    let remedy = "add them to the policy's admissionWhitelistPatterns, or use an imageMirror that it exempts";
    let problem = Failure::new(&id, format!("it refuses {}", names(&needed)), remedy);
    match rule.enforcement_mode {
        _ if needed.is_empty() => {}
        EnforcementMode::DryrunAuditLogOnly => {
            report.warn(Check::Images, format!("once enforced, {}", problem.in_brief()))
        }
        _ => report.refuse(Check::Images, problem),
    }
}

async fn policy(google: &Google, project: &str) -> Result<Policy, Fault> {
    Ok(google
        .binary_authorization()
        .await?
        .get_policy()
        .set_name(format!("projects/{project}/policy"))
        .send()
        .await?)
}

/// A `*` at the end stands for anything but a `/`, and `**` for anything.
fn is_exempt(pattern: &str, image: &str) -> bool {
    let Some(rest) = image.strip_prefix(pattern.trim_end_matches('*')) else { return false };
    match pattern {
        _ if pattern.ends_with("**") => true,
        _ if pattern.ends_with('*') => !rest.contains('/'),
        _ => rest.is_empty() || rest.starts_with([':', '@']),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_star_stops_at_a_slash() {
        let patterns =
            ["r.io/*", "r.io/**", "r.io/a/b", "r.io/a/b:1", "r.io/a/b:2", "r.io/a/*", "r.io/a"];
        let found = patterns.map(|pattern| super::is_exempt(pattern, "r.io/a/b:1"));
        assert_eq!(found, [false, true, true, true, false, true, false]);
    }
}
