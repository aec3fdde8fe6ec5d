# The hand-over. Writing this object asks Keelway for a deployment, and deleting it for a destroy.

locals {
  deployment  = "${var.project_id}/${var.goog_cm_deployment_name}"
  object_name = "${local.deployment}.json"

  # Nulls are left out, here and in each pool, so that Keelway's own defaults apply.
  request = {
    stack        = "ray"
    attempt      = var.attempt
    allowReplace = var.allow_replace
    allowDelete  = var.allow_delete
    inputs       = { for name, value in local.inputs : name => value if value != null }
  }
  # Left out unless it is set, since any change to the object is a new request.
  interrupt = var.allow_interrupt ? { allowInterrupt = true } : {}

  pools = {
    for kind, pools in { cpu = var.cpu_pools, gpu = var.gpu_pools } : kind => [
      for pool in pools : { for name, value in pool : name => value if value != null }
    ] if pools != null
  }
}

resource "google_storage_bucket_object" "request" {
  bucket       = var.keelway_intake_bucket
  name         = local.object_name
  content      = jsonencode(merge(local.request, local.interrupt))
  content_type = "application/json"

  lifecycle {
    # A change to any of these would delete the object first. Ignoring it keeps the old value in
    # `self`, so the plan fails below. Unlike prevent_destroy, this lets a destroy through.
    ignore_changes = [bucket, name, content_type]

    postcondition {
      condition     = self.bucket == var.keelway_intake_bucket && self.name == local.object_name
      error_message = "This deployment is gs://${self.bucket}/${self.name}. Changing keelway_intake_bucket, project_id or goog_cm_deployment_name would destroy it. Put the old value back, or destroy it first."
    }
  }
}
