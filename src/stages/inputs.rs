//! What the stages build from, and the addresses that more than one of them needs.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::names::{self, Known, Names, Subject};
use crate::cloud::ClusterAt;
use crate::record::{Choices, Inventory, Key, Record, ResourceId, Uid};
use crate::resources::google::iam::Account;
use crate::resources::google::key_access::Agent;
use crate::resources::google::network::Network;
use crate::resources::google::peering::Peering;
use crate::resources::google::subnet::Subnet;
use crate::resources::kubernetes::kueue_operator::Kueue;
use crate::resources::kubernetes::namespace::Namespace;
use crate::resources::kubernetes::object::{BuiltIn, Object, ObjectKind};
use crate::resources::kubernetes::volume::Volume;
use crate::resources::{Desired, Kind, Owner};
use crate::spec::{ClusterMode, Name, Spec, Team};

pub struct Inputs<'a> {
    pub spec: &'a Spec,
    pub choices: &'a Choices,
    /// Read only for what earlier stages found out.
    pub inventory: &'a Inventory,
    pub owner: Owner,
    /// Whose namespace, identity and storage are meant. None for the workspace's.
    pub team: Option<&'a Team>,
    /// Worked out on first use, if `choices` lacks one.
    pub names: Arc<OnceLock<Names>>,
}

impl<'a> Inputs<'a> {
    pub fn of(record: &'a Record) -> Self {
        Self {
            owner: Owner::of(record),
            ..Self::unrecorded(record.spec(), &record.choices, &record.inventory)
        }
    }

    /// For a spec that is no deployment's yet.
    pub fn unrecorded(spec: &'a Spec, choices: &'a Choices, inventory: &'a Inventory) -> Self {
        let owner = Owner { key: Key::of(spec), uid: Uid(String::new()), place: String::new() };
        Self { spec, choices, inventory, owner, team: None, names: Arc::default() }
    }

    /// The workspace's, then each team's.
    pub fn tenants(&self) -> impl Iterator<Item = Self> {
        let teams = [None].into_iter().chain(self.spec.teams.iter().map(Some));
        teams.map(|team| self.for_tenant(team))
    }

    pub fn of_team(&self, name: Option<&Name>) -> Self {
        self.for_tenant(self.spec.teams.iter().find(|team| Some(&team.name) == name))
    }

    fn for_tenant(&self, team: Option<&'a Team>) -> Self {
        Self { team, owner: self.owner.clone(), names: self.names.clone(), ..*self }
    }

    /// Whether it may use storage that names these teams.
    pub fn is_among(&self, teams: &[Name]) -> bool {
        self.team.is_none_or(|team| teams.contains(&team.name))
    }

    fn team_name(&self) -> Option<String> {
        self.team.map(|team| team.name.to_string())
    }

    pub fn namespace_name(&self) -> &'a str {
        self.team.map_or(self.spec.namespace(), Team::namespace)
    }

    /// `own`, unless what was adopted in its place has another name.
    pub fn name_of<K: Kind>(&self, own: String) -> String {
        self.choices.adopted.names.get(&ResourceId::new(K::KIND, &own)).cloned().unwrap_or(own)
    }

    /// False again once it has been replaced.
    pub fn is_adopted(&self, kind: ObjectKind, name: &str) -> bool {
        self.inventory.get(&self.object_id(kind, name)).is_some_and(|entry| entry.adopted.is_some())
    }

    pub fn kueue_version(&self) -> Option<&str> {
        let asked = &self.spec.kueue.as_ref()?.version;
        let found = self.choices.adopted.kueue.as_ref().filter(|kueue| kueue.pin == *asked);
        Some(found.map_or(asked, |kueue| &kueue.live))
    }

    /// Whether Kueue runs with Keelway's settings, and is at least v0.MINOR.PATCH.
    pub fn has_own_kueue(&self, least: (u32, u32)) -> bool {
        let numbers = |tag: &str| {
            let (minor, patch) = tag.strip_prefix("v0.")?.split_once('.')?;
            Some((minor.parse().ok()?, patch.parse().ok()?))
        };
        let own = self.choices.own_kueue.as_deref();
        own.is_some_and(|tag| numbers(tag).map_or(!tag.starts_with("v0."), |own| own >= least))
    }

    /// An existing cluster's own mode counts, whatever the spec says.
    pub fn is_autopilot(&self) -> bool {
        let existing = self.choices.existing_cluster.as_ref();
        existing
            .map_or(self.spec.cluster.mode == ClusterMode::Autopilot, |existing| existing.autopilot)
    }

    pub fn project(&self) -> String {
        self.spec.project.to_string()
    }

    pub fn region(&self) -> String {
        self.spec.location.region().to_owned()
    }

    /// The VPC that the cluster is in, whoever made it.
    pub fn network(&self) -> Network {
        match &self.choices.existing_cluster {
            Some(cluster) => {
                Network { project: cluster.network_project.clone(), name: cluster.network.clone() }
            }
            None => {
                let project = self.spec.network.project.as_ref().unwrap_or(&self.spec.project);
                Network { project: project.to_string(), name: self.spec.network_name().to_owned() }
            }
        }
    }

    /// Of the network's peering with Google's services, where Keelway makes that.
    pub fn peering_id(&self) -> ResourceId {
        ResourceId::new(Peering::KIND, &self.network().name)
    }

    pub fn subnet(&self) -> Subnet {
        let name = self.spec.subnet_name().to_owned();
        Subnet { project: self.network().project, region: self.region(), name }
    }

    pub fn cluster(&self) -> ClusterAt {
        ClusterAt {
            project: self.project(),
            location: self.spec.location.to_string(),
            name: self.spec.cluster_name().to_string(),
        }
    }

    /// The right of a service to use the spec's key, if there is one.
    pub fn key_access(&self, agent: Agent) -> Option<Desired> {
        Some(
            agent.access(
                self.spec.key()?,
                self.choices.project_number.as_deref().unwrap_or_default(),
            ),
        )
    }

    pub fn node_account(&self) -> Account {
        match &self.spec.cluster.node_account {
            Some(email) => Account::of_email(email, self.project()),
            None => self.derived_account(Subject::NodeAccount),
        }
    }

    pub fn workload_account(&self) -> Account {
        if let Some(team) = self.team {
            return self.derived_account(Subject::TeamAccount(team));
        }
        match self.spec.workspace.as_ref().and_then(|workspace| workspace.account.name.as_ref()) {
            Some(name) => Account::new(self.project(), name.to_string()),
            None => match &self.choices.adopted.workload_account {
                Some(email) => Account::of_email(email, self.project()),
                None => self.derived_account(Subject::WorkloadAccount),
            },
        }
    }

    /// The Kubernetes service account that acts as `workload_account`.
    pub fn kubernetes_account(&self) -> String {
        let named = self
            .spec
            .workspace
            .as_ref()
            .and_then(|workspace| workspace.account.kubernetes.name.clone());
        named.filter(|_| self.team.is_none()).unwrap_or_else(|| self.workload_account().name)
    }

    pub fn derived_account(&self, subject: Subject) -> Account {
        Account::new(self.project(), self.name_of::<Account>(self.derived_name(subject)))
    }

    pub fn known(&self) -> Known<'a> {
        Known { spec: self.spec, choices: self.choices, inventory: self.inventory }
    }

    pub fn derived_name(&self, subject: Subject) -> String {
        let key = subject.key();
        let assigned =
            || self.names.get_or_init(|| names::assign(self.known(), &Default::default()));
        let name = self.choices.names.get(&key).or_else(|| assigned().get(&key));
        name.cloned().unwrap_or_else(|| subject.usual_name(self.spec))
    }

    /// For a purpose in Keelway's own words, which always fits and is like no other.
    pub fn fixed_name(&self, purpose: &str) -> String {
        format!("{}-{purpose}", self.spec.name)
    }

    pub fn kueue(&self) -> Kueue {
        Kueue::on(self.cluster())
    }

    pub fn namespace(&self) -> Namespace {
        Namespace {
            cluster: self.cluster(),
            name: self.namespace_name().to_owned(),
            team: self.team_name(),
        }
    }

    pub fn volume(&self, name: &str) -> Volume {
        Volume {
            cluster: self.cluster(),
            namespace: self.namespace_name().to_owned(),
            team: self.team_name(),
            name: name.to_owned(),
            class: self.object_name(ObjectKind::StorageClass, &self.cluster_wide_name(name)),
        }
    }

    /// For objects outside the namespace, where deployments on one cluster must not collide.
    pub fn cluster_wide_name(&self, name: &str) -> String {
        format!("{}.{name}", self.spec.name)
    }

    pub fn cluster_object(&self, kind: ObjectKind, name: &str, body: &Value) -> Desired {
        Desired::owned(&self.object(kind, None, name), body).within(self.cluster().id())
    }

    pub fn workspace_object(&self, kind: ObjectKind, name: &str, body: &Value) -> Desired {
        let object = self.object(kind, Some(self.namespace_name()), name);
        Desired::owned(&object, body).within(self.cluster().id()).needs([self.namespace().id()])
    }

    /// In the namespace.
    pub fn built_in<B: BuiltIn>(&self, name: &str, object: B) -> Desired {
        self.workspace_object(B::KIND, name, &object.body())
    }

    /// Outside any namespace.
    pub fn cluster_built_in<B: BuiltIn>(&self, name: &str, object: B) -> Desired {
        self.cluster_object(B::KIND, name, &object.body())
    }

    pub fn object_id(&self, kind: ObjectKind, name: &str) -> ResourceId {
        self.object(kind, None, name).id()
    }

    /// As other objects must refer to it.
    pub fn object_name(&self, kind: ObjectKind, name: &str) -> String {
        self.object(kind, None, name).name
    }

    pub fn object(&self, kind: ObjectKind, namespace: Option<&str>, name: &str) -> Object {
        let namespace = namespace.map(str::to_owned);
        // Of these kinds, every team has one of the same name.
        let repeats =
            matches!(kind, ObjectKind::LocalQueue | ObjectKind::Role | ObjectKind::RoleBinding)
                || (kind == ObjectKind::NetworkPolicy && name.starts_with("keelway-team"))
                || (kind == ObjectKind::ConfigMap && name.starts_with("keelway-jobs."));
        let team = self.team_name().filter(|_| repeats);
        let own = Object { cluster: self.cluster(), kind, namespace, name: name.to_owned(), team };
        match self.choices.adopted.names.get(&own.id()) {
            Some(name) => Object { name: name.clone(), ..own },
            None => own,
        }
    }
}
