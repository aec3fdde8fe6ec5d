//! A VPC firewall rule that allows ingress.

use std::collections::BTreeSet;

use async_trait::async_trait;
use google_cloud_compute_v1::model::{self, firewall};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::compute;
use crate::cloud::{Api, OrAbsent, short_name};
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, Kind, Permissions, SECURITY_ADMIN, Started, When,
};

/// Compute Engine's default. A rule with a lower number would override more of the rules that deny.
const PRIORITY: i32 = 1000;

#[derive(Serialize, Deserialize)]
pub struct Firewall {
    pub project: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct FirewallConfig {
    pub network: String,
    pub source: String,
    /// Each a protocol, or `PROTOCOL:PORTS`.
    pub allowed: BTreeSet<String>,
}

impl FirewallConfig {
    fn rule(&self) -> model::Firewall {
        let allowed = self.allowed.iter().map(|text| {
            let mut parts = text.split(':');
            firewall::Allowed::new().set_or_clear_ip_protocol(parts.next()).set_ports(parts)
        });
        model::Firewall::new().set_source_ranges([&self.source]).set_allowed(allowed)
    }
}

/// One that yields to more rules widens nothing, and counts as the default.
fn priority(live: &model::Firewall) -> i32 {
    live.priority.unwrap_or(PRIORITY).min(PRIORITY)
}

#[async_trait]
impl Kind for Firewall {
    const KIND: &'static str = "firewall";
    const PERMISSIONS: Permissions =
        &[("compute.firewalls", "create delete get update"), ("compute.networks", "updatePolicy")];
    type Config = FirewallConfig;
    type Live = model::Firewall;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, _: Option<&FirewallConfig>) -> Declaration {
        Declaration::in_project(Api::Compute, &self.project).checks(
            When::ToCreate,
            "compute.firewalls.create",
            SECURITY_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&FirewallConfig>) -> Found<Self::Live> {
        let get = cx.google().firewalls().await?.get().set_project(&self.project);
        Ok(get.set_firewall(&self.name).send().await.or_absent()?.map(|live| {
            let state = compute::observed_state(live.id, live.description.as_deref());
            (live, state)
        }))
    }

    fn diff(&self, _: &Context, config: &FirewallConfig, live: &Self::Live) -> Vec<Change> {
        let text = |allowed: &firewall::Allowed| {
            allowed.ip_protocol.iter().chain(&allowed.ports).cloned().collect::<Vec<_>>().join(":")
        };
        Change::all([
            Change::replacing(
                "network",
                live.network.as_deref().map(short_name),
                Some(&config.network),
            ),
            Change::in_place(
                "sources",
                &live.source_ranges[..],
                std::slice::from_ref(&config.source),
            ),
            Change::in_place("allowed", &live.allowed.iter().map(text).collect(), &config.allowed),
            Change::in_place("sourceTags", &live.source_tags[..], &[]),
            Change::in_place("sourceServiceAccounts", &live.source_service_accounts[..], &[]),
            Change::in_place("priority", priority(live), PRIORITY),
        ])
    }

    async fn create(&self, cx: &Context, config: &FirewallConfig) -> Started {
        let body = config
            .rule()
            .set_name(&self.name)
            .set_description(cx.call.owner.description())
            .set_network(compute::network_path(&self.project, &config.network))
            .set_direction(firewall::Direction::Ingress);
        let insert = cx.google().firewalls().await?.insert();
        compute::start!(cx, &self.project, insert.set_body(body))
    }

    async fn update(&self, cx: &Context, config: &FirewallConfig, live: &Self::Live) -> Started {
        // Only an empty list clears one, and Google's client leaves those out.
        let mut body = json!(config.rule());
        for field in ["sourceTags", "sourceServiceAccounts"] {
            body[field] = json!([]);
        }
        if priority(live) != PRIORITY {
            body["priority"] = json!(PRIORITY);
        }
        let (Self { project, name }, token) = (self, cx.call.token);
        let path =
            format!("compute/v1/projects/{project}/global/firewalls/{name}?requestId={token}");
        let reply = cx.google().rest(Api::Compute, Method::PATCH, &path, Some(&body)).await;
        compute::started(project, reply)
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        let delete = cx.google().firewalls().await?.delete();
        compute::start!(cx, &self.project, delete.set_firewall(&self.name))
    }
}
