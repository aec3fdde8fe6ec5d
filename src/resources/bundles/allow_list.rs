//! What an operator's release may hold when nobody vouches for its digest. The operator's own
//! rights are great, so the list sees to it that only the operator's own program gets them.
//! It allows any image tag and any configuration, so it is weaker than a digest.

use serde_json::Value;

use crate::resources::kubernetes::manifest::text;

pub struct AllowList {
    pub namespace: &'static str,
    /// Starts the name of each object that is not in that namespace.
    pub prefix: &'static str,
    /// Its API group, and so those under it.
    pub group: &'static str,
    /// Repositories, with any tag.
    pub images: &'static [&'static str],
    /// In every namespace.
    pub cluster_rights: &'static [Rights],
    /// Further ones in its own.
    pub namespace_rights: &'static [Rights],
}

/// Empty where there is no text.
pub(super) fn field<'a>(object: &'a Value, pointer: &str) -> &'a str {
    text(object, pointer).unwrap_or_default()
}

/// An objection to each field of `object` that is not `allowed`.
pub(super) fn other_fields(object: &Value, path: &str, allowed: &[&str]) -> Vec<String> {
    let names = object.as_object().into_iter().flat_map(|fields| fields.keys());
    let others = names.filter(|name| !allowed.contains(&name.as_str()));
    others.map(|name| format!("the field {path}{name}")).collect()
}

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Update,
    Delete,
    Create,
    /// Any verb, such as `escalate` and `bind`.
    All,
}

/// An API group, resources of it, and the most that may be done to them. `*` is every resource.
pub type Rights = (&'static str, &'static [&'static str], Access);
