//! What scripts/install has real Terraform plan for infra/service. Nothing is applied: the sandbox
//! has no Cloud Run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Terraform;
use super::installer::Installer;
use crate::harness::{Cloud, Ended, part, stub, text};

/// Runs the real one on the service's module, and makes a plan of each apply.
const PLANNING: &str = r#"
case $1:$2 in
  */service:init) exec "$TERRAFORM" "$1" init ;;
  */service:apply) exec "$TERRAFORM" "$1" plan -no-color -out=plan "${@:4}" ;;
esac"#;

struct Service {
    cloud: Cloud,
    terraform: Terraform,
    installer: Installer,
}

struct Plan(Value);

impl Service {
    fn new() -> Self {
        let cloud = Cloud::embedded();
        // The provider reads a project with Resource Manager's v1, and Keelway with its v3.
        let project = json!({"projectId": "acme-keelway", "projectNumber": "123", "lifecycleState": "ACTIVE"});
        let projects = format!("http://{}/v1/", stub(move |_| ("200 OK", project.to_string())));
        let terraform =
            Terraform::new(&cloud.with("GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", &projects));
        let real = part("KEELWAY_TEST_TERRAFORM").join("bin/terraform");
        let installer =
            Installer::new(&terraform.0.with("TERRAFORM", real.to_str().unwrap()), PLANNING);
        cloud.write("infra/service/local_override.tf", "terraform {\n backend \"local\" {}\n}");
        Self { cloud, terraform, installer }
    }

    fn install(&self, variables: Value, flags: &str) -> Ended {
        self.cloud.write("variables.tfvars.json", variables);
        let flags = format!("--region us-central1 --var-file variables.tfvars.json {flags}");
        self.installer.run(flags.trim_end())
    }

    fn plan(&self, variables: Value) -> Plan {
        self.install(variables, "--tag built --target acme-web").exits(0);
        self.last_plan()
    }

    fn last_plan(&self) -> Plan {
        let real = part("KEELWAY_TEST_TERRAFORM").join("bin/terraform");
        let show = ["-chdir=infra/service", "show", "-json", "plan"];
        Plan(self.terraform.0.start_program(real.to_str().unwrap(), &show).wait().exits(0).json())
    }
}

impl Plan {
    /// The resources whose address starts like this.
    fn all(&self, start: &str) -> impl Iterator<Item = &Value> {
        let resources = self.0["planned_values"]["root_module"]["resources"].as_array().unwrap();
        resources.iter().filter(move |resource| text(&resource["address"]).starts_with(start))
    }

    /// Their values of a field, or their keys if it is `index`.
    fn each(&self, start: &str, field: &str) -> BTreeSet<&str> {
        let values = self.all(start).map(|resource| match field {
            "index" => &resource["index"],
            _ => &resource["values"][field],
        });
        values.map(text).collect()
    }

    fn container(&self) -> &Value {
        let service = self.all("google_cloud_run_v2_service.keelway").next().unwrap();
        &service["values"]["template"][0]["containers"][0]
    }

    fn setting(&self, name: &str) -> Option<&str> {
        let settings = self.container()["env"].as_array().unwrap();
        settings.iter().find(|setting| setting["name"] == name)?["value"].as_str()
    }
}

#[test]
#[ignore = "needs Terraform"]
fn cloud_run_restarts_an_instance_that_is_not_live() {
    let plan = Service::new().plan(json!({}));
    let path = |probe: &str| &plan.container()[probe][0]["http_get"][0]["path"];
    assert_eq!([path("startup_probe"), path("liveness_probe")], ["/health", "/health/live"]);
}

#[test]
#[ignore = "needs Terraform"]
fn every_api_that_keelway_calls_is_on_in_its_own_project() {
    let service = Service::new();
    let plan = service.plan(json!({}));
    let enabled = plan.each("google_project_service.", "service");
    let overrides = service.cloud.env.keys();
    let called = overrides.filter_map(|name| name.strip_prefix("CLOUDSDK_API_ENDPOINT_OVERRIDES_"));
    let called: Vec<_> = called.map(|api| api.to_lowercase() + ".googleapis.com").collect();
    assert!(called.len() > 15);
    let off: Vec<_> = called.iter().filter(|api| !enabled.contains(api.as_str())).collect();
    assert!(off.is_empty(), "{off:?}");
}

#[test]
#[ignore = "needs Terraform"]
fn settings_reach_the_service_and_bad_ones_are_refused_before_the_build() {
    let service = Service::new();
    let pin = format!("kueue-v0.18.4.yaml=sha256:{}", "0".repeat(64));
    let plan =
        service.plan(json!({"settings": {"KEELWAY_BUNDLE_DIGESTS": pin, "KEELWAY_LEASE": "3m"}}));
    assert_eq!(plan.setting("KEELWAY_BUNDLE_DIGESTS"), Some(pin.as_str()));
    assert_eq!(plan.setting("KEELWAY_LEASE"), Some("3m"));

    for (variables, reason) in [
        (json!({"settings": {"KEELWAY_ALLOW_PROJECTS": "*"}}), "may be set"),
        (json!({"settings": {"KEELWAY_BUNDLE_DIGEST": pin}}), "may be set"),
        (json!({"settings": {"KEELWAY_BUNDLE_DIGESTS": "kueue=1"}}), "Write each pin"),
        (json!({"page_viewers": ["ada@example.com"]}), "user:EMAIL"),
        (json!({"alert_emails": ["user:ada@example.com"]}), "email address"),
    ] {
        service.install(variables, "").exits(1).says(&[reason]);
        assert_eq!(service.installer.ran("gcloud builds"), None, "{reason}");
    }
}

#[test]
#[ignore = "needs Terraform"]
fn alerts_go_to_whoever_installs_unless_others_are_named() {
    let service = Service::new();
    let told = |plan: Plan| {
        let channels = plan.all("google_monitoring_notification_channel.");
        Value::from_iter(
            channels.map(|channel| channel["values"]["labels"]["email_address"].clone()),
        )
    };
    service.installer.run("--region us-central1").exits(0);
    assert_eq!(told(service.last_plan()), json!(["ada@example.com"]));
    let named = service.plan(json!({"alert_emails": ["team@example.com"]}));
    assert_eq!(told(named), json!(["team@example.com"]));

    let robot = service.installer.with("ACCOUNT", "ci@acme.iam.gserviceaccount.com");
    robot.run("--region us-central1 --tag built").exits(0).says(&["Nobody will be told"]);
    assert_eq!(told(service.last_plan()), json!([]));
}

#[test]
#[ignore = "needs Terraform"]
fn publishers_read_only_the_folders_of_their_own_projects() {
    let plan = Service::new().plan(json!({"intakes": {
        "ml": {"projects": ["acme-ml"], "publishers": ["group:ml@example.com"]},
        "ml-too": {"projects": ["acme-ml"], "publishers": ["group:ml@example.com"]},
        "web": {"projects": ["acme-web"], "publishers": ["group:web@example.com"]},
    }}));
    let on_buckets = plan.all("google_storage_bucket_iam_member.");
    let mut members = on_buckets.filter_map(|grant| grant["values"]["member"].as_str());
    assert_eq!(members.find(|member| member.starts_with("group:")), None);

    let grants =
        plan.all("google_storage_managed_folder_iam_member.").map(|grant| &grant["values"]);
    let of_ml = grants.filter(|grant| grant["member"] == "group:ml@example.com");
    let folders: Vec<_> = of_ml.map(|grant| text(&grant["managed_folder"])).collect();
    assert_eq!(
        folders,
        ["bundles/", "deployments/acme-ml/", "rejected/acme-ml/", "revisions/acme-ml/"]
    );
    assert!(
        plan.each("google_storage_managed_folder.", "name")
            .is_superset(&folders.into_iter().collect())
    );
}

#[test]
#[ignore = "needs Terraform"]
fn a_marketplace_account_reads_only_its_own_projects() {
    let (narrow, wide) = ("ml@acme-ml.iam.gserviceaccount.com", "all@acme.iam.gserviceaccount.com");
    let accounts = json!({narrow: ["acme-ml"], wide: ["acme-ml", "acme-web"]});
    let plan = Service::new().plan(json!({"marketplace_accounts": accounts}));
    let shared = plan.each("google_service_account_iam_member.reader_token", "index");
    assert_eq!(shared, [wide].into());
    let own = plan.each("google_service_account_iam_member.own_reader_token", "index");
    assert_eq!(own, [narrow, wide].into());

    let readers = &plan.0["planned_values"]["outputs"]["keelway_reader_accounts"]["value"];
    let callers: Vec<_> = plan.setting("KEELWAY_READ_CALLERS").unwrap().split(',').collect();
    assert!(callers.contains(&&*format!("{}=acme-ml", text(&readers[narrow]))), "{callers:?}");
}
