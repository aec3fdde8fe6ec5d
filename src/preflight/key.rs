//! Whether the spec's key can encrypt.

use google_cloud_kms_v1::model::CryptoKey;
use google_cloud_kms_v1::model::crypto_key::CryptoKeyPurpose;
use google_cloud_kms_v1::model::crypto_key_version::CryptoKeyVersionState;

use crate::cloud::{Fault, Google, OrAbsent, short_name};
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::google::bucket::Bucket;
use crate::stages::Report;

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let Some(key) = record.spec().key() else { return };
    if record.deployed_spec().is_some_and(|old| old.key() != Some(key)) {
        let own = record.spec().storage.buckets.iter().filter(|bucket| !bucket.existing);
        for bucket in own.filter(|bucket| {
            record.inventory.contains_key(&ResourceId::new(Bucket::KIND, &bucket.name))
        }) {
            let name = &bucket.name;
            let rewrite =
                format!("gcloud storage objects update 'gs://{name}/**' --encryption-key {key}");
            report.warn(
                Check::Key,
                format!("bucket/{name}: the key holds for new objects; for the others: {rewrite}"),
            );
        }
    }
    let Some(live) = report.read(Check::Key, "the key", read(google, key).await) else { return };
    let is_enabled = |key: &CryptoKey| {
        key.primary.as_ref().is_some_and(|it| it.state == CryptoKeyVersionState::Enabled)
    };
    let (reason, remedy) = match live {
        None => ("it does not exist", "check encryption.key; Keelway makes no keys"),
        Some(key) if key.purpose != CryptoKeyPurpose::EncryptDecrypt => {
            ("it is not for symmetric encryption", "name a key that is")
        }
        Some(key) if !is_enabled(&key) => (
            "its primary version is not enabled",
            "enable that version, or make another the primary",
        ),
        Some(_) => return,
    };
    report
        .refuse(Check::Key, Failure::new(&ResourceId::new("key", short_name(key)), reason, remedy));
}

async fn read(google: &Google, key: &str) -> Result<Option<CryptoKey>, Fault> {
    google.keys().await?.get_crypto_key().set_name(key).send().await.or_absent()
}
