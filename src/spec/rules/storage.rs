//! Rules for buckets, volumes, their key, and where the record is kept.

use super::common::{each, refuse_given, unique};
use super::names;
use crate::spec::findings::Findings;
use crate::spec::wording::{one_of, quote};
use crate::spec::{
    ClusterMode, ExistingVolume, OnDestroy, Spec, Volume, is_records_bucket, path, region_of,
};

const GIB: f64 = (1u64 << 30) as f64;
const GIB_IN_TIB: u64 = 1024;

pub fn check(spec: &Spec, findings: &mut Findings) {
    if let Some(state) = &spec.state {
        self::state(state, findings);
    }
    let buckets = || each("storage.buckets", &spec.storage.buckets);
    unique(buckets().map(|(at, bucket)| (path::key(&at, "name"), bucket.name.as_str())), findings);
    for (at, bucket) in buckets() {
        names::bucket(&path::key(&at, "name"), &bucket.name, findings);
        if is_records_bucket(&bucket.name, &spec.project) {
            let cause = "this name is for the bucket of the project's records";
            findings.report(&path::key(&at, "name"), cause, "choose another");
        }
        if bucket.existing && bucket.on_destroy == OnDestroy::Delete {
            let cause = "Keelway never deletes an existing bucket";
            findings.report(&path::key(&at, "onDestroy"), cause, "remove `onDestroy`");
        }
        if bucket.existing && bucket.hierarchical {
            let cause = "an existing bucket has its namespace already";
            findings.report(&path::key(&at, "hierarchical"), cause, "remove it");
        }
    }
    let registries = each("storage.registries", &spec.storage.registries);
    unique(registries.map(|(at, registry)| (path::key(&at, "name"), &*registry.name)), findings);
    let volumes = || each("storage.volumes", &spec.storage.volumes);
    unique(volumes().map(|(at, volume)| (path::key(&at, "name"), &*volume.name)), findings);
    for (at, volume) in volumes() {
        match &volume.existing {
            _ if !findings.sound_in(&at, &["tier", "existing", "throughput"]) => {}
            Some(existing) => existing_volume(spec, &at, volume, existing, findings),
            None => new_volume(spec, &at, volume, findings),
        }
    }
    let region = spec.location.region();
    if let Some(key) =
        spec.key().filter(|key| key.location() != region && findings.sound("location"))
    {
        let cause =
            format!("the key is in {}, and Google takes only one in {region}", key.location());
        findings.report("encryption.key", cause, format!("name a key in {region}"));
    }
}

fn existing_volume(
    spec: &Spec,
    at: &str,
    volume: &Volume,
    existing: &ExistingVolume,
    findings: &mut Findings,
) {
    let [size, throughput, on_destroy, here] =
        ["size", "throughput", "onDestroy", "existing"].map(|key| path::key(at, key));
    let settings = [
        (&*size, volume.size.is_some()),
        (&*throughput, volume.throughput.is_some()),
        (&*on_destroy, volume.on_destroy == OnDestroy::Delete),
    ];
    refuse_given(
        &settings,
        "Keelway never changes or deletes an existing volume",
        "remove it",
        findings,
    );

    let ExistingVolume { instance, location, disk, zone, .. } = existing;
    let (is_disk, tier) = (volume.tier.is_disk(), volume.tier);
    let given = [instance.is_some(), location.is_some(), disk.is_some(), zone.is_some()];
    if given != [!is_disk, !is_disk, is_disk, is_disk] {
        let remedy = match is_disk {
            true => "write `{disk: NAME, zone: ZONE}`",
            false => {
                "write `{instance: NAME, location: LOCATION}`; a disk needs `tier: hyperdisk-ml`"
            }
        };
        return findings.report(
            &here,
            format!("this does not name a volume of the tier {tier}"),
            remedy,
        );
    }
    names::COMPUTE_NAME.check(&here, existing.name(), findings);
    let (place, region) = (existing.place(), spec.location.region());
    if tier.holds_zone()
        && (region_of(place) != region || place == region)
        && findings.sound("location")
    {
        let cause = format!("a {tier} volume must be in a zone of the cluster's region, {region}");
        findings.report(&here, cause, "correct it, or deploy where the data is");
    }
    if is_disk && spec.cluster.mode == ClusterMode::Autopilot {
        let cause =
            "only some machines can attach such a disk, and Autopilot has no pools to choose by";
        findings.report(&path::key(at, "tier"), cause, "use `cluster.mode: standard`, or a bucket");
    }
}

fn new_volume(spec: &Spec, at: &str, volume: &Volume, findings: &mut Findings) {
    let (tier, offered) = (volume.tier, volume.tier.throughputs());
    if spec.key().is_some() && !tier.takes_key() {
        let remedy = "use `tier: zonal` or `regional`, or remove `encryption`";
        findings.report(
            &path::key(at, "tier"),
            format!("the {tier} tier cannot take encryption.key"),
            remedy,
        );
    }
    if let Some(asked) = volume.throughput.filter(|asked| !offered.contains(asked)) {
        let remedy = if offered.is_empty() {
            "remove it".to_owned()
        } else {
            format!("write {}", one_of(offered))
        };
        let cause = format!("the {tier} tier has no throughput of {asked}");
        return findings.report(&path::key(at, "throughput"), cause, remedy);
    }
    match (volume.sizes(), &volume.size) {
        (None, _) => {
            let cause = "such a disk is only read, so a new one would stay empty";
            let remedy = "fill one first, and name it as `existing: {disk: NAME, zone: ZONE}`";
            findings.report(&path::key(at, "tier"), cause, remedy);
        }
        (Some(_), None) => {
            let remedy = "add `size`, such as 1Ti, or name an `existing` one";
            findings.report(&path::key(at, "size"), "a new volume needs its size", remedy);
        }
        (Some((bounds, step)), Some(size)) => {
            let (gib, least, most) = (volume.gib(), *bounds.start(), *bounds.end());
            let remedy = if !(least as f64..=most as f64).contains(&(size.value() / GIB)) {
                format!(
                    "write a size from {} to {}, with its unit",
                    in_units(least),
                    in_units(most)
                )
            } else if !gib.is_multiple_of(step) {
                let [below, above] = [gib - gib % step, gib.next_multiple_of(step)].map(in_units);
                format!("write {below} or {above}; a volume that exists never shrinks")
            } else {
                return;
            };
            let cause = format!("the {tier} tier has no volume of size {size}");
            findings.report(&path::key(at, "size"), cause, remedy);
        }
    }
}

fn in_units(gib: u64) -> String {
    match gib.is_multiple_of(GIB_IN_TIB) {
        true => format!("{}Ti", gib / GIB_IN_TIB),
        false => format!("{gib}Gi"),
    }
}

fn state(state: &str, findings: &mut Findings) {
    let place = state.strip_prefix("gs://").map(|rest| rest.split_once('/').unwrap_or((rest, "")));
    let plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    match place {
        Some((bucket, prefix)) if prefix.split_terminator('/').all(plain) => {
            names::bucket("state", bucket, findings);
        }
        _ => findings.report(
            "state",
            format!("{} is not a place in a bucket", quote(state)),
            "write gs://BUCKET or gs://BUCKET/prefix; for a local folder, use --state",
        ),
    }
}
