resource "google_storage_bucket" "state" {
  name                        = "${var.project}-keelway-state"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  versioning {
    enabled = true
  }

  # A deploy rewrites its record many times. Only replaced versions age out.
  lifecycle_rule {
    condition {
      days_since_noncurrent_time = 30
      with_state                 = "ARCHIVED"
    }

    action {
      type = "Delete"
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_iam_member" "state_writer" {
  bucket = google_storage_bucket.state.name
  role   = "roles/storage.objectUser"
  member = google_service_account.keelway.member
}

# `keelway deploy --topic` follows its request in the records. A condition on the bucket cannot narrow
# a listing, which has each record's summary, so publishers are granted managed folders.
locals {
  project_folders = ["deployments", "rejected", "revisions"]

  readable_folders = {
    for name, intake in local.intakes : name => concat(
      ["bundles/"],
      [for pair in setproduct(local.project_folders, intake.projects) : "${pair[0]}/${pair[1]}/"],
    )
  }

  folder_readers = distinct(flatten([
    for grant in local.publishers : [
      for folder in local.readable_folders[grant.intake] : { folder = folder, member = grant.member }
    ]
  ]))
}

resource "google_storage_managed_folder" "state" {
  for_each = toset(local.folder_readers[*].folder)

  bucket = google_storage_bucket.state.name
  name   = each.key

  # Deleting a managed folder leaves its objects.
  force_destroy = true
}

resource "google_storage_managed_folder_iam_member" "state_reader" {
  for_each = { for grant in local.folder_readers : "${grant.folder} ${grant.member}" => grant }

  bucket         = google_storage_bucket.state.name
  managed_folder = google_storage_managed_folder.state[each.value.folder].name
  role           = "roles/storage.objectViewer"
  member         = each.value.member
}
