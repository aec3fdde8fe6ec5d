//! Members that someone has added to the IAM policy of something that Keelway made.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Grant, Holder};
use crate::cloud::{Edit, Fault, FaultClass, Membership};
use crate::record::Class;
use crate::resources::{Change, Context, Desired, Kind, Ownership};

const EVERYONE: [&str; 2] = ["allUsers", "allAuthenticatedUsers"];

/// Who may be in a policy: those to whom this deployment or another of its project grants a role.
#[derive(Serialize, Deserialize)]
pub struct AllowedMembers {
    /// Known from the spec. Any other is looked for in the records.
    granted: BTreeSet<Membership>,
    /// If set, only these members and the public are held to it.
    only: Option<BTreeSet<String>>,
}

impl AllowedMembers {
    pub fn only(granted: impl IntoIterator<Item = Membership>) -> Self {
        Self { granted: granted.into_iter().collect(), only: None }
    }

    /// For a policy in which its users make grants of their own.
    pub fn among(self, members: impl IntoIterator<Item = String>) -> Self {
        Self { only: Some(members.into_iter().collect()), ..self }
    }

    fn forbids(&self, Membership { role, member }: &Membership) -> bool {
        let is_held = self.only.as_ref().is_none_or(|only| only.contains(member))
            || EVERYONE.contains(&member.as_str());
        // A deleted account can do nothing.
        is_held
            && !member.starts_with("deleted:")
            && !self.granted.iter().any(|granted| granted.is(role, member))
    }
}

#[derive(Default)]
pub struct ExtraMembers(BTreeSet<Membership>);

impl ExtraMembers {
    pub async fn find(
        cx: &Context,
        on: Holder,
        allowed: Option<&AllowedMembers>,
    ) -> Result<Self, Fault> {
        // Someone may rely on them, such as a deployment in another store, so no edit takes them away.
        let Some(allowed) = allowed.filter(|_| cx.call.repairs) else { return Ok(Self::default()) };
        let Some(policy) = on.policy(cx).await? else { return Ok(Self::default()) };
        let mut extra = BTreeSet::new();
        for binding in &policy.bindings {
            let all = binding.members.iter().map(|member| Membership::new(&binding.role, member));
            extra.extend(all.filter(|membership| allowed.forbids(membership)));
        }
        if extra.is_empty() {
            return Ok(Self(extra));
        }
        // After the policy was read: a grant is recorded before it is made.
        let listing = cx.provider.records.list(Some(&cx.call.owner.key.project)).await;
        let listing = listing.map_err(|error| unknown(FaultClass::Transient, &error))?;
        extra.retain(|Membership { role, member }| {
            let (role, member) = (role.clone(), Grant::spelling_of(member));
            let grant = Grant::new(on.clone(), &role, member);
            let entry = Desired::new(Ownership::Contribute, &grant, &()).entry(Class::Contributed);
            let print = entry.fingerprint(&grant.id());
            let mut all = listing.deployments.iter();
            !all.any(|other| other.contributes.contains(&print) || other.borrows.contains(&print))
        });
        match listing.unreadable.first().filter(|_| !extra.is_empty()) {
            Some(error) => Err(unknown(FaultClass::Invalid, error)
                .with_remedy("restore that record, or take the added members out of the policy")),
            None => Ok(Self(extra)),
        }
    }

    pub fn change(&self) -> Option<Change> {
        let line = |Membership { role, member }: &Membership| format!("{member} as {role}");
        Change::in_place("extraMembers", self.0.iter().map(line).collect(), Vec::new())
    }

    pub async fn remove(&self, cx: &Context, on: Holder) -> Result<(), Fault> {
        on.edit(cx, self.0.iter().cloned().map(Edit::Purge).collect()).await
    }
}

fn unknown(class: FaultClass, cause: &impl std::fmt::Display) -> Fault {
    let reason = "its IAM policy has members that another deployment may have added";
    Fault::new(class, format!("{reason}, and a record cannot be read: {cause}"))
}
