data "google_project" "this" {
  lifecycle {
    # With a target's rights here, a spec could reach the records and Keelway's own account.
    precondition {
      condition     = !contains(local.allowed_projects, var.project)
      error_message = "Keelway's own project cannot be a target. Install it in a project of its own."
    }

    precondition {
      condition = alltrue([
        for projects in concat(
          [for intake in local.intakes : intake.projects],
          values(var.marketplace_accounts),
          values(var.readers),
        ) : length(projects) > 0 && length(setsubtract(projects, local.allowed_projects)) == 0
      ])
      error_message = "Each intake, Marketplace account and reader needs at least one project, and only ones in target_projects or host_projects."
    }
  }
}

locals {
  allowed_projects = setunion(var.target_projects, var.host_projects)

  own_apis = [
    "artifactregistry", "cloudbuild", "cloudscheduler", "cloudtasks", "iam", "iamcredentials",
    "logging", "monitoring", "pubsub", "run", "storage",
  ]

  # For many APIs Google checks the caller's project, and not the target. So each that Keelway calls is on.
  called_apis = [
    "cloudbilling", "cloudquotas", "cloudresourcemanager", "compute", "connectgateway", "container",
    "binaryauthorization", "cloudkms", "file", "iap", "lustre", "secretmanager", "servicenetworking",
    "serviceusage",
  ]
}

resource "google_project_service" "api" {
  for_each = toset(concat(local.own_apis, local.called_apis))

  project            = data.google_project.this.project_id
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}
