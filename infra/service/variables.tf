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
