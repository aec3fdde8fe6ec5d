//! The faults that can be posted, and how they are read.

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{self, container::ConditionCode};
use crate::catalog::{locations, machines, metrics, skus};
use crate::wire::{ApiError, Result, parse_json, require};

const FORMS: &str = "Post one of: \
    {path, status, message?, method?, api?, times?, skip?}; \
    {path, dropReply: true, method?, api?, times?, skip?}; \
    {stockout: {zone, machineType, available?, spot?, message?, code?, condition?}}; \
    {leak: {cluster}}; \
    {producer: {network}}; \
    {peeringChange: {network, times}}; \
    {quota: {region, metric, limit}}; \
    {deny: PERMISSION}; \
    {billing: false}; \
    {currency: CODE}; \
    {price: {description, usd}}; \
    {orgPolicy: {constraint, allow?, enforced?}}; \
    {busy: {cluster, seconds}}; \
    {poolOperations: N}; \
    {slow: {what: api|account|iam|kueueWebhook, seconds}}; \
    {autoUpgrade: {cluster}}.";
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// The request log's names for what is not one of Google's APIs.
const OTHER_APIS: [&str; 3] = ["kubernetes", "bundles", "oauth2"];
const LONGEST_SECONDS: u32 = 10_000_000;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Fault {
    #[serde(skip)]
    Call(CallFault),
    Stockout {
        zone: String,
        machine_type: String,
        #[serde(default)]
        available: u32,
        /// Only Spot machines, or only the others.
        spot: Option<bool>,
        /// What the failed operation carries in place of the usual text and status code.
        message: Option<String>,
        code: Option<i32>,
        /// With either of those, the only other hint: the code of the operation's condition.
        condition: Option<ConditionCode>,
        /// How long the operation keeps running, with the stockout in its conditions, before it fails.
        retry_seconds: Option<u32>,
        /// How many such machines ran in the zone when the stock ran low.
        #[serde(skip)]
        running_before: u32,
    },
    Quota {
        region: String,
        metric: String,
        limit: u64,
    },
    Deny(String),
    Billing(bool),
    /// That of the billing account.
    Currency(String),
    Price {
        description: Pattern,
        usd: f64,
    },
    OrgPolicy {
        constraint: String,
        #[serde(default)]
        allow: Vec<String>,
        /// For a boolean constraint.
        enforced: Option<bool>,
    },
    /// Deleting this cluster leaves GKE's firewall rules and an endpoint group in its VPC.
    Leak {
        cluster: String,
    },
    /// A service such as Cloud SQL holds resources behind this network's connection.
    Producer {
        network: String,
    },
    /// So many changes to this network's connection meet someone else's change to its peerings.
    PeeringChange {
        network: String,
        times: u64,
    },
    /// Like `AutoUpgrade`, it waits until such a cluster is running and idle, so it can be posted
    /// before the cluster exists.
    Busy {
        cluster: String,
        seconds: u32,
    },
    PoolOperations(usize),
    Slow {
        what: Lag,
        seconds: u32,
    },
    AutoUpgrade {
        cluster: String,
    },
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> std::result::Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lag {
    Api,
    Account,
    /// Reads give the policy and etag from before the last write.
    Iam,
    KueueWebhook,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// With a status, and perhaps a message in place of the usual one.
    Refuse(u16, Option<String>),
    /// The call is carried out. Its connection is then dropped, with any other calls on it.
    DropReply,
}

#[derive(Clone)]
pub struct CallFault {
    api: Option<String>,
    method: Option<String>,
    path: Regex,
    pub skip: u64,
    pub times: u64,
    pub effect: Effect,
}

impl CallFault {
    pub fn matches(&self, api: &str, method: &str, path: &str) -> bool {
        self.api.as_ref().is_none_or(|wanted| wanted == api)
            && self.method.as_ref().is_none_or(|wanted| wanted == method)
            && self.path.is_match(path)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CallForm {
    api: Option<String>,
    method: Option<String>,
    path: String,
    #[serde(default)]
    skip: u64,
    times: Option<u64>,
    status: Option<u16>,
    message: Option<String>,
    #[serde(default)]
    drop_reply: bool,
}

/// The fault, and its JSON as posted.
pub fn read(body: &[u8]) -> Result<(Fault, Value)> {
    parse(body).map_err(|error| {
        ApiError::invalid(format!("{}. {FORMS}", error.message.trim_end_matches('.')))
    })
}

fn parse(body: &[u8]) -> Result<(Fault, Value)> {
    let posted: serde_json::Map<String, Value> = parse_json(body)?;
    let is_call = ["path", "method", "status", "dropReply"].iter().any(|k| posted.contains_key(*k));
    let fault = if is_call {
        Fault::Call(call_fault(parse_json(body)?)?)
    } else {
        let keys: Vec<_> = posted.keys().collect();
        require!(keys.len() == 1, "Expected one fault, but found the keys {keys:?}");
        parse_json(body)?
    };
    let fault = match fault {
        // A GPU family also goes by the name that a metric of its own would have.
        Fault::Quota { region, metric, limit } => {
            let family =
                metric.strip_suffix("_GPUS").filter(|it| metrics::GPU_FAMILIES.contains(it));
            Fault::Quota { region, metric: family.unwrap_or(&metric).to_owned(), limit }
        }
        other => other,
    };
    check(&fault)?;
    Ok((fault, posted.into()))
}

fn call_fault(form: CallForm) -> Result<CallFault> {
    let CallForm { api, method, path, skip, times, status, message, drop_reply } = form;
    let effect = match (status, drop_reply) {
        (Some(status @ 400..600), false) => Effect::Refuse(status, message),
        (None, true) => Effect::DropReply,
        _ => return Err(ApiError::invalid("Give either a status from 400 to 599, or dropReply")),
    };
    if let Some(api) = api.as_deref() {
        let known: Vec<_> = api::names().chain(OTHER_APIS).collect();
        require!(known.contains(&api), "The api {api:?} is not one of {known:?}");
    }
    if let Some(method) = method.as_deref() {
        require!(METHODS.contains(&method), "The method {method:?} is not one of {METHODS:?}");
    }
    require!(times != Some(0), "With times 0 the fault would never fire");
    let path = Regex::new(&path)
        .map_err(|error| ApiError::invalid(format!("The path is not a regex: {error}")))?;
    Ok(CallFault { api, method, path, skip, times: times.unwrap_or(1), effect })
}

/// A fault that could never fire would let a test pass for the wrong reason.
fn check(fault: &Fault) -> Result<()> {
    match fault {
        Fault::Stockout { zone, machine_type, code, .. } => {
            require!(
                code.is_none_or(|code| (1..=16).contains(&code)),
                "The code must be one of google.rpc.Code, from 1 to 16"
            );
            require!(
                machines::machine(machine_type).is_some_and(|machine| machine.is_in(zone)),
                "The sandbox has no machine type {machine_type:?} in zone {zone:?}"
            );
        }
        Fault::Quota { region, metric, .. } => {
            require!(locations::region(region).is_some(), "The sandbox has no region {region:?}");
            let known = metrics::all();
            require!(
                known.contains(metric.as_str()),
                "The metric {metric:?} is not one of {known:?}"
            );
        }
        Fault::Currency(code) => {
            let rate = api::billing::exchange_rate(code);
            require!(rate.is_some(), "The sandbox has no currency {code:?}");
        }
        Fault::Price { description, usd } => {
            require!((0.0..=1e6).contains(usd), "The price must be from 0 to a million");
            let mut all = skus::SERVICES.into_iter().flat_map(|(id, _)| skus::of_service(id));
            let is_it = all.any(|sku| description.0.is_match(&sku.description));
            require!(is_it, "No SKU of the sample catalogue has such a description");
        }
        Fault::Deny(permission) => {
            require!(
                permission.split('.').count() == 3,
                "The permission {permission:?} is not of the form SERVICE.RESOURCE.VERB"
            );
        }
        Fault::Busy { seconds, .. } | Fault::Slow { seconds, .. } => {
            require!(*seconds <= LONGEST_SECONDS, "The seconds may be at most {LONGEST_SECONDS}");
        }
        Fault::PeeringChange { times, .. } => {
            require!(*times > 0, "With times 0 the fault would never fire");
        }
        Fault::OrgPolicy { constraint, allow, enforced } => {
            require!(allow.is_empty() || enforced.is_none(), "Give either allow or enforced");
            require!(
                constraint.starts_with("constraints/"),
                "A constraint starts with constraints/"
            );
        }
        Fault::Call(_)
        | Fault::Billing(_)
        | Fault::Leak { .. }
        | Fault::Producer { .. }
        | Fault::PoolOperations(_)
        | Fault::AutoUpgrade { .. } => {}
    }
    Ok(())
}
