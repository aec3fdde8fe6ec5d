//! The APIs that a project can enable.

const KNOWN: &str = "aiplatform anthos anthosconfigmanagement artifactregistry autoscaling \
    bigquery certificatemanager cloudbilling cloudbuild cloudkms cloudquotas cloudresourcemanager \
    cloudscheduler cloudtasks cloudtrace compute config connectgateway container \
    containerfilesystem containerregistry dns eventarc file gkebackup gkeconnect gkehub iam \
    iamcredentials iap logging mesh monitoring multiclusteringress multiclusterservicediscovery \
    networkmanagement orgpolicy oslogin pubsub run secretmanager servicemanagement \
    servicenetworking serviceusage sqladmin stackdriver storage storage-api storage-component sts \
    tpu trafficdirector binaryauthorization lustre";

fn short(service: &str) -> &str {
    service.strip_suffix(".googleapis.com").unwrap_or_default()
}

pub fn exists(service: &str) -> bool {
    KNOWN.split_whitespace().any(|known| known == short(service))
}

pub fn is_on_from_the_start(service: &str) -> bool {
    matches!(short(service), "serviceusage" | "cloudresourcemanager" | "cloudbilling")
}

/// What enabling `service` enables with it.
pub fn dependency(service: &str) -> Option<&'static str> {
    (short(service) == "container").then_some("compute.googleapis.com")
}
