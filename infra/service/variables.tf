variable "project" {
  description = "The project that Keelway runs in."
  type        = string
}

variable "region" {
  description = "The region of the service, its queue, buckets and images."
  type        = string
}

variable "image_tag" {
  description = "The tag of the image to run, in this module's repository."
  type        = string
}

variable "target_projects" {
  description = "The projects that Keelway may deploy to. Each also needs infra/target."
  type        = set(string)

  validation {
    condition = length(var.target_projects) > 0 && alltrue([
      for id in var.target_projects : can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", id))
    ])
    error_message = "Give at least one project, each by its id."
  }
}

variable "host_projects" {
  description = "Projects that a spec may name but that get no infra/target, such as a Shared VPC's host."
  type        = set(string)
  default     = []
}

variable "intakes" {
  description = "Request topics by name: the projects that each may target, and the IAM members who may publish. Without it there is one, `default`, for every target."
  type = map(object({
    projects   = set(string)
    publishers = optional(set(string), [])
  }))
  default = null

  validation {
    # The name ends an account id, which has at most 30 characters.
    condition = var.intakes == null ? true : alltrue([
      for name in keys(var.intakes) : name != "bucket" && can(regex("^[a-z]([a-z0-9-]{0,17}[a-z0-9])?$", name))
    ])
    error_message = "An intake's name is up to 19 lower-case letters, digits and hyphens, and not `bucket`."
  }
}

variable "marketplace_accounts" {
  description = "The emails of the accounts that apply infra/marketplace, each with the projects that it may target."
  type        = map(set(string))
  default     = {}
}

variable "readers" {
  description = "The emails of more service accounts that may call the GET routes, each with the projects that it may see."
  type        = map(set(string))
  default     = {}
}

variable "alert_emails" {
  description = "Who is told of alerts. The installer gives its own account, unless this is set."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for email in var.alert_emails : can(regex("^[^@:, ]+@[^@:, ]+$", email))])
    error_message = "Give each as a plain email address."
  }
}

variable "settings" {
  description = "More of the service's settings by name, such as KEELWAY_BUNDLE_DIGESTS. docs/settings.md describes them."
  type        = map(string)
  default     = {}
  nullable    = false

  # The others come from this module's variables, or would turn off a check of callers.
  validation {
    condition = length(setsubtract(keys(var.settings), [
      "KEELWAY_BUNDLE_DIGESTS", "KEELWAY_BUNDLE_MIRROR", "KEELWAY_INTAKE_PROJECTS", "KEELWAY_LEASE",
      "KEELWAY_LOG", "KEELWAY_OPERATIONS_AT_ONCE", "KEELWAY_POLL_INTERVAL", "KEELWAY_PROPAGATION_WINDOW",
      "KEELWAY_QUOTA_WINDOW", "KEELWAY_WRITE_SPACING", "KEELWAY_CURRENCY", "KEELWAY_DRIFT_INTERVAL",
      "KEELWAY_MAX_HOURLY",
    ])) == 0
    error_message = "Only these may be set, each after KEELWAY_: BUNDLE_DIGESTS, BUNDLE_MIRROR, CURRENCY, DRIFT_INTERVAL, INTAKE_PROJECTS, LEASE, LOG, MAX_HOURLY, OPERATIONS_AT_ONCE, POLL_INTERVAL, PROPAGATION_WINDOW, QUOTA_WINDOW, WRITE_SPACING."
  }

  validation {
    condition = alltrue([
      for pin in split(",", lookup(var.settings, "KEELWAY_BUNDLE_DIGESTS", "")) :
      can(regex("^([^=]+=sha256:[0-9a-fA-F]{64})?$", trimspace(pin)))
    ])
    error_message = "Write each pin like kueue-v0.19.2.yaml=sha256:HEX, with 64 hex digits, and commas between pins."
  }
}

variable "max_instances" {
  description = "The most instances that Cloud Run may start."
  type        = number
  default     = 5
}

variable "page_viewers" {
  description = "The IAM members who may open the status page through IAP, and see every deployment. With nobody, it is not made."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.page_viewers : can(regex("^(user|group|domain|serviceAccount):", member))])
    error_message = "Write each as user:EMAIL, group:EMAIL, serviceAccount:EMAIL or domain:DOMAIN."
  }
}
