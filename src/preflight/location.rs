//! Whether the data that a deployment takes up again is in the region that it is moving to.

use crate::cloud::{Google, OrAbsent, bucket_path};
use crate::record::{Check, Class, Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::google::bucket::Bucket;
use crate::resources::google::filestore::Filestore;
use crate::spec::Location;
use crate::stages::{Inputs, Report, parts};

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let (spec, inputs) = (record.spec(), Inputs::of(record));
    let region = spec.location.region();
    let has_moved = record.deployed_spec().is_some_and(|old| old.location.region() != region);
    let is_taken_up = |id: &ResourceId| {
        record.inventory.get(id).is_some_and(|entry| has_moved || entry.class == Class::Kept)
    };
    for volume in Vec::from_iter(spec.storage.shares()) {
        let at = parts::filestore::address(&inputs, &volume.name);
        let id = at.id();
        let instance = match Filestore::INSTANCE.of(&at, inputs.inventory) {
            _ if !is_taken_up(&id) => continue,
            // It was begun, and no stage has read it since.
            None => report.settle(&id, at.find(google).await).flatten().map(|live| live.name),
            recorded => recorded,
        };
        // projects/PROJECT/locations/LOCATION/instances/NAME
        let location = instance.and_then(|name| name.split('/').nth(3)?.parse::<Location>().ok());
        let Some(location) = location else { continue };
        report.pass(Check::Location);
        if location.region() != region {
            let reason = format!(
                "its data is in {location}, so every read from {region} would be slow and billed"
            );
            let remedy = format!(
                "deploy in {}; or give the volume another name, which makes a new one here and keeps this",
                location.region()
            );
            report.refuse(Check::Location, Failure::new(&id, reason, remedy));
        }
    }
    // A bucket serves any region, so using it from afar is a cost and no fault.
    for bucket in spec.storage.buckets.iter().filter(|bucket| !bucket.existing) {
        let id = ResourceId::new(Bucket::KIND, &bucket.name);
        if !is_taken_up(&id) {
            continue;
        }
        let read = async {
            let get = google.buckets().await?.get_bucket().set_name(bucket_path(&bucket.name));
            get.send().await.or_absent()
        };
        let found = report.read(Check::Location, &format!("where {id} is"), read.await).flatten();
        let location = found.map(|found| found.location.to_lowercase());
        if let Some(location) = location.filter(|location| location != region) {
            let warning =
                format!("{id} stays in {location}, and reading it from {region} may be billed");
            report.warn(Check::Location, warning);
        }
    }
}
