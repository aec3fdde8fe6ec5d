resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  display_name = "Keelway: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
  depends_on   = [google_project_service.api]
}

# scripts/install has no address to give when a service account runs it.
check "alerts_reach_someone" {
  assert {
    condition     = length(var.alert_emails) > 0
    error_message = "Nobody will be told when a deployment fails, and what it made goes on billing. Set alert_emails."
  }
}

locals {
  channels = [for channel in google_monitoring_notification_channel.email : channel.id]
}

resource "google_monitoring_alert_policy" "dead_letters" {
  display_name          = "Keelway has dead letters"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = "A message could not be delivered"

    condition_threshold {
      filter = join(" AND ", [
        "metric.type = \"pubsub.googleapis.com/subscription/num_undelivered_messages\"",
        "resource.type = \"pubsub_subscription\"",
        "resource.labels.subscription_id = \"${google_pubsub_subscription.dead_letters.name}\"",
      ])
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content = "Read the service's logs, and pull the subscription keelway-dead-letters. A request there was not applied: send it again."
  }
}

resource "google_logging_metric" "sweeps" {
  name = "keelway-sweeps"
  filter = join(" AND ", [
    "resource.type = \"cloud_run_revision\"",
    "resource.labels.service_name = \"${local.service_name}\"",
    "jsonPayload.message = \"swept\"",
  ])
  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "silent_sweep" {
  display_name          = "Keelway's sweep is silent"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = "No sweep has finished lately"

    condition_threshold {
      filter = join(" AND ", [
        "metric.type = \"logging.googleapis.com/user/${google_logging_metric.sweeps.name}\"",
        "resource.type = \"cloud_run_revision\"",
      ])
      comparison      = "COMPARISON_LT"
      threshold_value = 1
      duration        = "600s"

      # Silence shows as zeros or as no data.
      evaluation_missing_data = "EVALUATION_MISSING_DATA_ACTIVE"

      # Summed over revisions, or each retired one would raise it.
      aggregations {
        alignment_period     = "1200s"
        per_series_aligner   = "ALIGN_SUM"
        cross_series_reducer = "REDUCE_SUM"
      }
    }
  }

  documentation {
    content = "Check the Scheduler job keelway-sweep and the service's logs. Until it runs, a deployment that loses an event stays stuck."
  }
}

resource "google_monitoring_alert_policy" "failure" {
  display_name          = "A Keelway deployment or destroy failed"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = "A revision failed, or an expiry cannot go ahead"

    condition_matched_log {
      filter = join(" AND ", [
        "resource.type = \"cloud_run_revision\"",
        "resource.labels.service_name = \"${local.service_name}\"",
        "(jsonPayload.message = \"deployment.failed\" OR jsonPayload.message = \"expiry.overdue\")",
      ])

      # An incident for each deployment, so that one failure does not hide the next.
      label_extractors = { deployment = "EXTRACT(jsonPayload.deployment)" }
    }
  }

  alert_strategy {
    auto_close = "86400s"

    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    content = "What it made is still billing. Run `keelway status $${log.extracted_label.deployment}` for the cause and the remedy."
  }

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "drift" {
  display_name          = "A Keelway deployment has drifted"
  combiner              = "OR"
  notification_channels = local.channels

  conditions {
    display_name = "Something was edited or deleted outside Keelway"

    condition_matched_log {
      filter = join(" AND ", [
        "resource.type = \"cloud_run_revision\"",
        "resource.labels.service_name = \"${local.service_name}\"",
        "jsonPayload.message = \"deployment.drifted\"",
      ])

      label_extractors = { deployment = "EXTRACT(jsonPayload.deployment)" }
    }
  }

  alert_strategy {
    auto_close = "86400s"

    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    content = "Nothing was repaired. Run `keelway drift $${log.extracted_label.deployment}` to see what differs."
  }

  depends_on = [google_project_service.api]
}
