//! The webhook servers of the operators that bundles install, as both backends call them.

pub mod kueue;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::pki::{Authority, Identity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operator {
    Kueue,
    JobSet,
}

impl Operator {
    pub const ALL: [Self; 2] = [Self::Kueue, Self::JobSet];

    /// The name that the operator's bundle gives to one of its objects.
    pub fn named(self, suffix: &str) -> String {
        match self {
            Self::Kueue => format!("kueue-{suffix}"),
            Self::JobSet => format!("jobset-{suffix}"),
        }
    }

    pub fn namespace(self) -> String {
        self.named("system")
    }
}

/// An operator's version, without the patch number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

impl Release {
    /// What an image with no version in its tag is taken for.
    pub const NEWEST: Self = Self(u32::MAX, 0);

    /// Reads `v0.19.2`.
    pub fn parse(tag: &str) -> Option<Self> {
        let numbers: Vec<_> =
            tag.strip_prefix('v')?.split('.').map(|each| each.parse().ok()).collect();
        match numbers[..] {
            [Some(major), Some(minor), Some(_)] => Some(Self(major, minor)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    StandIn,
    /// The real controller, on this port.
    Manager(u16),
}

#[derive(Clone)]
pub struct Serving {
    pub release: Release,
    pub server: Server,
    /// A digest of its pod's template.
    pub revision: u32,
    /// As it was when that pod started, since a controller does not read it again.
    pub configuration: Value,
    /// The cluster IP of each of its Services, by name.
    pub services: BTreeMap<String, String>,
}

pub struct Webhooks {
    pub ca_pem: String,
    pub identity: Identity,
    serving: Mutex<BTreeMap<Operator, Serving>>,
    /// The namespaces that have a LocalQueue called `default`.
    default_queues: Mutex<BTreeSet<String>>,
}

impl Webhooks {
    pub fn new(ca: &Authority) -> anyhow::Result<Self> {
        let hosts = Operator::ALL
            .map(|each| format!("{}.{}.svc", each.named("webhook-service"), each.namespace()));
        Ok(Self {
            ca_pem: ca.pem.clone(),
            identity: ca.issue(hosts)?,
            serving: Mutex::default(),
            default_queues: Mutex::default(),
        })
    }

    pub fn set(&self, operator: Operator, serving: Option<Serving>) {
        match serving {
            Some(serving) => self.lock().insert(operator, serving),
            None => self.lock().remove(&operator),
        };
    }

    /// The release that is alive, if one is.
    pub fn release(&self, operator: Operator) -> Option<Release> {
        self.lock().get(&operator).map(|serving| serving.release)
    }

    pub fn answers_for(&self, namespace: &str, service: &str) -> bool {
        self.lock().iter().any(|(operator, serving)| {
            operator.namespace() == namespace && serving.services.contains_key(service)
        })
    }

    pub fn serving(&self, operator: Operator) -> Option<Serving> {
        self.lock().get(&operator).cloned()
    }

    /// Kueue's, if it is alive and its stand-in does its work.
    pub fn kueue_stand_in(&self) -> Option<Serving> {
        self.serving(Operator::Kueue).filter(|serving| serving.server == Server::StandIn)
    }

    /// A real controller has only its webhooks' Service.
    pub fn server_at(&self, ip: &str) -> Option<Server> {
        self.lock().iter().find_map(|(operator, serving)| {
            let (name, _) = serving.services.iter().find(|(_, address)| *address == ip)?;
            let is_webhook = *name == operator.named("webhook-service");
            Some(if is_webhook { serving.server } else { Server::StandIn })
        })
    }

    pub fn default_queues(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.default_queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Operator, Serving>> {
        self.serving.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
