//! How a revision ended, and what to do next.

use crate::cli::colour::style;
use crate::clock::{between, in_brief, to_the_minute};
use crate::record::{
    Class, DestroyReceipt, Driver, Phase, Record, ResourceId, Retention, RevisionOutcome, Support,
};
use crate::spec::printable::{field, one_line};
use crate::stages::tensorboard::PROXY_CONFIG;

/// `flags` are what a later command needs in order to find this record.
pub fn outcome(record: &Record, flags: &str, rehearsal: bool) -> String {
    let key = record.key();
    let took =
        in_brief(between(record.started_at, record.finished_at.unwrap_or(record.updated_at)));
    let command = if record.is_destroy() { "destroy" } else { "deploy" };
    let mut lines: Vec<String> =
        record.warnings.iter().map(|warning| format!("warning: {}", field(warning))).collect();
    lines.extend(fallbacks(record));
    lines.extend(
        record.expiry().map(|expiry| {
            format!("{}\nTo move it: keelway extend {key} 24h{flags}", field(expiry))
        }),
    );
    lines.extend(drift(record, flags));
    lines.extend(upgrades(record));
    let billing = super::cost::billing_now(&record.cost_now(), rehearsal);
    lines.extend(billing.clone().filter(|_| !record.is_destroy()));
    match record.phase {
        Phase::Ready => {
            lines.push(format!(
                "{key} is {} (revision {}, in {took}).",
                style("ready").green(),
                record.revision()
            ));
            if rehearsal {
                lines.push("This was a rehearsal. Of the commands below, only those with --sandbox act on it.".into());
            }
            lines.extend(record.outputs.teams.iter().map(|team| {
                format!("Team {}: {}", team.name, team.describe(record.applied_spec()))
            }));
            let mut steps = next_steps(record, flags);
            steps.push(("Remove it again".into(), format!("keelway destroy {key}{flags}")));
            lines.extend(steps.iter().map(|(what, how)| format!("\n{what}:\n  {how}")));
        }
        Phase::Failed => {
            for (stage, failure) in record.failures() {
                lines.push(format!("{} stage {stage}, {failure}", style("failed:").red()));
            }
            lines.push(format!("\nThe {command} of {key} failed. {}", left_behind(record, flags)));
            if record.failed_destroy().is_some() && record.driver == Driver::Service {
                lines.push("The cause may pass, so the service tries again by itself.".into());
            }
        }
        Phase::Destroyed => lines.push(format!("{key} is destroyed (in {took}).")),
        Phase::Deploying | Phase::Destroying => lines.push(match record.driver {
            Driver::Service => {
                format!("{key} is {}. Follow it: keelway status {key} --watch{flags}", record.phase)
            }
            Driver::Stepped => {
                format!("{key} moves only as `keelway stage` runs. {}", left_behind(record, flags))
            }
            Driver::Direct => format!(
                "{key} is {}, and moves only while its `keelway {command}` command runs.",
                record.phase
            ),
        }),
    }
    lines.extend(
        record
            .destroy_receipt()
            .filter(|_| !record.phase.is_in_flight())
            .map(|destroyed| receipt(&destroyed)),
    );
    lines.extend(billing.filter(|_| record.is_destroy()));
    let kept: Vec<String> = record.kept().map(ToString::to_string).collect();
    if !kept.is_empty() && !record.phase.is_in_flight() {
        lines.push(format!("\nKept: {}", kept.join(", ")));
        let data = record.inventory.values().filter(|entry| entry.class == Class::Kept);
        if data.clone().any(|entry| entry.meta.guarded) {
            lines.push("A later deploy of this name uses again what its spec names.".into());
        }
        let (yours, others): (Vec<_>, Vec<_>) = data.partition(|entry| {
            matches!(entry.meta.retention, Retention::Retain | Retention::Unknown)
        });
        if record.phase == Phase::Destroyed && !others.is_empty() {
            lines.push(format!("To delete them: keelway destroy {key} --delete-data{flags}"));
        }
        if !yours.is_empty() {
            let how = "gcloud compute disks delete, or gcloud filestore instances delete";
            lines.push(format!("What Keelway never deletes is yours to remove: {how}"));
        }
    }
    lines.join("\n")
}

/// For a deployment that is under way, and whose command has stopped.
pub fn abandoned(record: &Record, flags: &str) -> String {
    format!(
        "Nobody is driving {}: its command has stopped. {}",
        record.key(),
        left_behind(record, flags)
    )
}

fn upgrades(record: &Record) -> Vec<String> {
    let Some(cluster) = record.outputs.cluster.as_ref().filter(|_| !record.is_destroy()) else {
        return Vec::new();
    };
    let exclusions = cluster
        .exclusions
        .iter()
        .map(|(name, day)| format!("The last day of exclusion {name} is {day}."));
    let support = cluster.support.iter().map(|Support { version, ends }| {
        let despite = if cluster.exclusions.is_empty() { "" } else { ", despite any exclusion" };
        one_line(format!(
            "Support for GKE {version} ends on {ends}. GKE then upgrades the cluster{despite}."
        ))
    });
    exclusions.chain(support).collect()
}

fn drift(record: &Record, flags: &str) -> Option<String> {
    let check = record.drift.as_ref()?;
    let found = Vec::from_iter(check.found.iter().map(|(id, state)| format!("{id} is {state}")));
    let when = to_the_minute(check.checked_at);
    Some(match &found[..] {
        [] => format!("No drift was found at {when}."),
        found => format!(
            "Drift at {when}: {}.\nTo see it: keelway drift {}{flags}",
            one_line(found.join(", ")),
            record.key()
        ),
    })
}

/// A pool that has run out of choices lists them in its failure instead.
fn fallbacks(record: &Record) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, pool) in record.pools().into_iter().filter(|(_, pool)| !pool.attempts.is_empty()) {
        lines.push(match (pool.obtained, pool.trying) {
            (Some(source), _) => format!("pool/{name} obtained {source}, after:"),
            (_, Some(source)) => format!("pool/{name} tries {source}, after:"),
            _ => continue,
        });
        lines.extend(pool.attempts.iter().map(|attempt| format!("  {}", field(attempt))));
    }
    lines
}

fn receipt(receipt: &DestroyReceipt) -> String {
    let section = |title: &str, lines: Vec<String>| match lines.is_empty() {
        true => String::new(),
        false => lines
            .iter()
            .fold(format!("\n{title}:"), |text, line| format!("{text}\n  {}", one_line(line))),
    };
    let names = |ids: &[&ResourceId]| ids.iter().map(ToString::to_string).collect();
    let mut charges: Vec<String> = receipt
        .still_billing
        .iter()
        .map(|charge| format!("{}: {}", charge.resource, charge.what))
        .collect();
    if charges.is_empty() {
        charges.push("nothing that this deployment made".to_owned());
    }
    [
        section("Removed", names(&receipt.removed)),
        section("Left alone, as others made it or may use it", names(&receipt.left)),
        section("Not removed yet", names(&receipt.remaining)),
        section("Still billing", charges),
    ]
    .concat()
}

pub fn left_behind(record: &Record, flags: &str) -> String {
    let key = record.key();
    let state = match record.revisions.applied().filter(|_| record.deployed_spec().is_some()) {
        Some(applied)
            if applied.number != record.revision()
                && applied.outcome != Some(RevisionOutcome::Ready) =>
        {
            format!(
                "Revision {} has changed nothing. Revision {} did not finish, and what exists is billing.\n\
             To go back to its spec: keelway get {key}{flags} | keelway deploy - --yes{flags}",
                record.revision(),
                applied.number
            )
        }
        Some(applied) if applied.number != record.revision() => format!(
            "Revision {} has changed nothing. Revision {} still applies, and what exists is billing.",
            record.revision(),
            applied.number
        ),
        _ => "Nothing is rolled back, so what exists is billing.".to_owned(),
    };
    let retry = format!("{state}\nTo carry on: keelway retry {key}{flags}");
    match record.is_destroy() {
        true => retry,
        false => format!("{retry}\nTo remove it: keelway destroy {key}{flags}"),
    }
}

fn next_steps(record: &Record, flags: &str) -> Vec<(String, String)> {
    let (outputs, mut steps) = (&record.outputs, Vec::new());
    steps.extend(outputs.queue.as_ref().map(|_| ("Run a job".into(), first_job(record, flags))));
    steps.extend(outputs.cluster.iter().map(|cluster| {
        let team =
            outputs.teams.first().map(|team| format!(" --team {}", team.name)).unwrap_or_default();
        let own = format!(
            "keelway kubeconfig {}{team}{flags} > kubeconfig; export KUBECONFIG=$PWD/kubeconfig",
            record.key()
        );
        let title = match flags.contains(" --sandbox") {
            true => {
                "Point kubectl at a real cluster, or at this one while `keelway ui --sandbox` runs"
            }
            false => "Point kubectl at the cluster, with either of these",
        };
        (title.into(), format!("{}\n  {own}", cluster.get_credentials))
    }));
    steps.extend(
        outputs
            .registries
            .iter()
            .map(|registry| ("Push an image".into(), format!("docker push {registry}/IMAGE"))),
    );
    steps.extend(outputs.gpu_dashboard.iter().map(|url| ("Watch the GPUs".into(), url.clone())));
    let Some(namespace) = outputs.workspace.as_ref().map(|workspace| &workspace.namespace) else {
        return steps;
    };
    let open = |site: &str| format!("keelway open {} {site}{flags}", record.key());
    let rays = outputs.ray.iter().map(|ray| {
        (format!("the Ray dashboard of {}", ray.name), format!("ray/{}", ray.name), ray)
    });
    let others = [("TensorBoard", &outputs.tensorboard), ("Grafana", &outputs.grafana)];
    let others = others.into_iter().filter_map(|(what, service)| {
        Some((what.to_owned(), what.to_lowercase(), service.as_ref()?))
    });
    for (what, site, service) in rays.chain(others) {
        steps.push(match (&service.url, &service.address) {
            (Some(url), Some(address)) => (
                format!("Open {what} at {url}"),
                format!("point that domain at {address}; its certificate then takes up to an hour"),
            ),
            _ => (format!("Open {what}"), open(&site)),
        });
    }
    if record.spec().tensorboard.as_ref().is_some_and(|tensorboard| tensorboard.proxy.is_some()) {
        let how = format!(
            "kubectl -n {namespace} get configmap {PROXY_CONFIG} -o jsonpath='{{.data.Hostname}}'"
        );
        steps.push(("Find the host of TensorBoard's proxy".into(), how));
    }
    if let Some(ray) = outputs.ray.first() {
        let job = "python -c 'import ray; ray.init(); print(ray.cluster_resources())'";
        let mut how = format!("ray job submit --address http://localhost:{} -- {job}", ray.port);
        if ray.url.is_some() {
            how = format!("{} &\n  {how}", open(&format!("ray/{}", ray.name)));
        }
        steps.push(("Submit a Ray job, with the dashboard's port forwarded".into(), how));
    }
    steps
}

/// The smallest that shows an accelerator.
fn first_job(record: &Record, flags: &str) -> String {
    let (spec, key) = (record.applied_spec(), record.key());
    let team = spec.teams.first().map(|team| format!(" --team {}", team.name)).unwrap_or_default();
    let pool = spec.node_pools.iter().find(|pool| pool.has_accelerators() && pool.nodes.max() > 0);
    let (size, command) = match pool {
        Some(pool) if pool.tpus().is_some() => {
            (format!("--pool {}", pool.name), "printenv TPU_WORKER_ID")
        }
        Some(pool) if spec.image_mirror.is_some() => {
            (format!("--pool {} --gpus 1", pool.name), "nvidia-smi")
        }
        Some(pool) => (format!("--pool {} --gpus 1 --image ubuntu:24.04", pool.name), "nvidia-smi"),
        None => ("--gpus 0".to_owned(), "echo hello"),
    };
    format!("keelway run {key}{team} {size} --wait{flags} -- {command}")
}
