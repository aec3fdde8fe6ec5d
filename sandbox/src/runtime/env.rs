//! The variables that point Keelway, gcloud, kubectl and Terraform at the sandbox.
//!
//! Terraform's provider finds only the routes for the resources in `benches/terraform/`, for a
//! bucket object without holds and for a service account's ID token.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;

use super::files;
use super::signer::JWKS_PATH;
use crate::api::rate_quotas;
use crate::world::service;

pub type Env = BTreeMap<String, String>;

/// Not a secret: it only shows that a client sent the credentials it was given.
pub const TOKEN: &str = "keelway-sandbox-token";

const FIXED: &[(&str, &str)] = &[
    ("KEELWAY_REQUEST_TOPIC", service::REQUEST_TOPIC),
    ("KEELWAY_STAGE_TOPIC", service::STAGE_TOPIC),
    ("KEELWAY_TASK_QUEUE", service::TASK_QUEUE),
    ("KEELWAY_INTAKE_BUCKET", service::INTAKE_BUCKET),
    ("KEELWAY_HOST", "127.0.0.1"),
    ("KEELWAY_TASK_ACCOUNT", service::EVENT_ACCOUNT),
    ("KEELWAY_EVENT_CALLERS", service::EVENT_ACCOUNT),
    ("KEELWAY_SWEEP_CALLERS", service::SWEEP_ACCOUNT),
    ("KEELWAY_READ_CALLERS", service::READER_ACCOUNT),
    ("KEELWAY_ALLOW_PROJECTS", "*"),
    ("CLOUDSDK_AUTH_ACCESS_TOKEN", TOKEN),
    ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"),
    ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true"),
    ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true"),
    ("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN),
    ("CHECKPOINT_DISABLE", "1"),
];

const GCLOUD_PATHS: &[(&str, &str)] = &[
    ("ARTIFACTREGISTRY", "artifactregistry/"),
    ("BINARYAUTHORIZATION", "binaryauthorization/"),
    ("CLOUDBILLING", "cloudbilling/"),
    ("CLOUDKMS", "cloudkms/"),
    ("CLOUDQUOTAS", "cloudquotas/"),
    ("CLOUDRESOURCEMANAGER", "cloudresourcemanager/"),
    ("CLOUDTASKS", "cloudtasks/"),
    ("COMPUTE", "compute/compute/v1/"),
    ("CONNECTGATEWAY", "connectgateway/"),
    ("CONTAINER", "container/"),
    ("FILE", "file/"),
    ("IAM", "iam/"),
    ("IAMCREDENTIALS", "iamcredentials/"),
    ("IAP", "iap/"),
    ("LOGGING", "logging/"),
    ("LUSTRE", "lustre/"),
    ("MONITORING", "monitoring/"),
    ("PUBSUB", "pubsub/"),
    ("SECRETMANAGER", "secretmanager/"),
    ("SERVICENETWORKING", "servicenetworking/"),
    ("SERVICEUSAGE", "serviceusage/"),
    ("STORAGE", "storage/v1/"),
];

const TERRAFORM_PATHS: &[(&str, &str)] = &[
    ("ARTIFACT_REGISTRY", "artifactregistry/v1/"),
    ("CLOUD_BILLING", "cloudbilling/v1/"),
    ("CLOUD_TASKS", "cloudtasks/v2/"),
    ("COMPUTE", "compute/compute/v1/"),
    ("CONTAINER", "container/v1/"),
    ("FILESTORE", "file/v1/"),
    ("IAM", "iam/v1/"),
    ("IAM_BETA", "iam/v1/"),
    ("IAM_CREDENTIALS", "iamcredentials/v1/"),
    ("MONITORING", "monitoring/"),
    ("PUBSUB", "pubsub/v1/"),
    ("RESOURCE_MANAGER", "cloudresourcemanager/v1/"),
    ("RESOURCE_MANAGER_V3", "cloudresourcemanager/v3/"),
    ("SERVICE_USAGE", "serviceusage/v1/"),
    ("STORAGE", "storage/v1/"),
];

/// Keelway's settings in milliseconds: at speed 1, and the least that real processes keep up with.
const PACED: &[(&str, f64, f64)] = &[
    ("KEELWAY_POLL_INTERVAL", 3_000.0, 200.0),
    ("KEELWAY_WRITE_SPACING", 1_000.0, 20.0),
    ("KEELWAY_LEASE", 120_000.0, 20_000.0),
    ("KEELWAY_PROPAGATION_WINDOW", 600_000.0, 10_000.0),
    ("KEELWAY_QUOTA_WINDOW", rate_quotas::WINDOW_MS, rate_quotas::SHORTEST_WINDOW_MS),
];

pub fn service_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

pub fn variables(dir: &Path, address: SocketAddr, service_port: u16, speed: f64) -> Env {
    let url = format!("http://{address}");
    let file = |name: &str| dir.join(name).display().to_string();
    let computed = [
        ("KEELWAY_SANDBOX_URL", url.clone()),
        ("KEELWAY_SERVICE_URL", service_url(service_port)),
        ("KEELWAY_JWKS_URL", format!("{url}{JWKS_PATH}")),
        ("KEELWAY_REQUEST_CALLERS", [service::REQUEST_ACCOUNT, service::INTAKE_ACCOUNT].join(",")),
        ("PORT", service_port.to_string()),
        ("KEELWAY_STATE", format!("gs://{}", service::STATE_BUCKET)),
        ("KEELWAY_BUNDLE_MIRROR", format!("{url}/bundles")),
        ("KEELWAY_CLUSTER_CA_FILE", file(files::PUBLIC_CA)),
        ("KUBECONFIG", file(files::KUBECONFIG)),
        ("KUBE_CONFIG_PATH", file(files::KUBECONFIG)),
        ("CLOUDSDK_CONFIG", file("gcloud")),
        // A client that looks for other credentials asks the sandbox, and finds none.
        ("GCE_METADATA_HOST", address.to_string()),
        ("GCE_METADATA_ROOT", address.to_string()),
        ("GCE_METADATA_IP", address.to_string()),
    ];
    let mut env: Env = computed.map(|(name, value)| (name.to_owned(), value)).into();
    env.extend(FIXED.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    for (api, path) in GCLOUD_PATHS {
        env.insert(format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}"), format!("{url}/{path}"));
    }
    for (api, path) in TERRAFORM_PATHS {
        env.insert(format!("GOOGLE_{api}_CUSTOM_ENDPOINT"), format!("{url}/{path}"));
    }
    for &(name, ordinary, floor) in PACED {
        env.insert(name.to_owned(), format!("{}ms", (ordinary / speed).max(floor).ceil()));
    }
    env
}

pub fn render(env: &Env) -> String {
    env.iter()
        .map(|(name, value)| format!("export {name}='{}'\n", value.replace('\'', r"'\''")))
        .collect()
}

/// The variables of the sandbox that runs in `dir`.
pub fn read_env(dir: &Path) -> io::Result<BTreeMap<String, String>> {
    let path = dir.join(files::ENV);
    let parse = |line: &str| {
        let (name, quoted) = line.strip_prefix("export ")?.split_once("='")?;
        Some((name.to_owned(), quoted.strip_suffix('\'')?.replace(r"'\''", "'")))
    };
    std::fs::read_to_string(&path)?.lines().map(parse).collect::<Option<_>>().ok_or_else(|| {
        io::Error::new(
            ErrorKind::InvalidData,
            format!("{} was not written by the sandbox", path.display()),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_speed(dir: &Path, speed: f64) -> Env {
        variables(dir, ([127, 0, 0, 1], 1).into(), 2, speed)
    }

    #[test]
    fn a_folder_with_quotes_and_spaces_survives_the_file() {
        let dir = tempfile::tempdir().unwrap();
        let env = at_speed(Path::new("/it's a $dir"), 1.0);
        std::fs::write(dir.path().join(files::ENV), render(&env)).unwrap();
        assert_eq!(read_env(dir.path()).unwrap(), env);
    }

    #[test]
    fn settings_shrink_with_speed_down_to_their_floors() {
        let spacing = |speed| at_speed(Path::new("/"), speed)["KEELWAY_WRITE_SPACING"].clone();
        assert_eq!([spacing(1.0), spacing(3.0), spacing(1000.0)], ["1000ms", "334ms", "20ms"]);
    }
}
