//! k8s-openapi's types for Kubernetes' built-in objects, and a short way to build them.

use std::collections::BTreeMap;

pub use k8s_openapi::ByteString;
pub use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec, Validation, Variable,
};
pub use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
pub use k8s_openapi::api::{apps::v1::*, batch::v1::*, core::v1::*};
pub use k8s_openapi::api::{networking::v1::*, rbac::v1::*, storage::v1::*};
pub use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::*;
pub use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// One of those structs, with these fields and no others. It adds `Some`, and turns `&str` into
/// `String` and an array into a `Vec`.
macro_rules! build {
    ($type:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        #[allow(clippy::needless_update)]
        let built = k8s::$type {
            $($field: k8s::IntoField::into_field(k8s!(@value $field $($value)?)),)*
            ..Default::default()
        };
        built
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(crate) use build;

pub trait IntoField<T> {
    fn into_field(self) -> T;
}

macro_rules! conversions {
    ($([$($generics:tt)*] $from:ty => $to:ty: $convert:expr;)*) => {$(
        impl<$($generics)*> IntoField<$to> for $from {
            fn into_field(self) -> $to {
                $convert(self)
            }
        }
    )*};
}

conversions! {
    [T] T => T: std::convert::identity;
    [T] T => Option<T>: Some;
    [] &str => String: str::to_owned;
    [] &str => Option<String>: |text: &str| Some(text.to_owned());
    [T, const N: usize] [T; N] => Vec<T>: Vec::from;
    [T, const N: usize] [T; N] => Option<Vec<T>>: |items: Self| Some(items.into());
    [const N: usize] [&str; N] => Vec<String>: |texts: Self| texts.map(str::to_owned).into();
    [const N: usize] [&str; N] => Option<Vec<String>>: |texts: Self| Some(texts.map(str::to_owned).into());
}

/// Labels, annotations and the like.
pub fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn quantities<K: ToString, V: ToString>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> BTreeMap<String, Quantity> {
    pairs
        .into_iter()
        .map(|(name, amount)| (name.to_string(), Quantity(amount.to_string())))
        .collect()
}

/// Requests that equal the limits: a namespace's quota may demand both, and Autopilot would rewrite others.
pub fn resources<'a>(size: impl IntoIterator<Item = (&'a str, &'a str)>) -> ResourceRequirements {
    let size = Some(quantities(size));
    ResourceRequirements { requests: size.clone(), limits: size, claims: None }
}

/// One requirement of a label selector.
pub fn label(
    key: &str,
    operator: &str,
    values: impl IntoIterator<Item = impl ToString>,
) -> LabelSelectorRequirement {
    let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
    let values = (!values.is_empty()).then_some(values);
    LabelSelectorRequirement { key: key.to_owned(), operator: operator.to_owned(), values }
}

/// Keeps a pod off the nodes that Google takes away, which GKE does not taint in a Standard cluster.
pub fn off_interruptible_nodes() -> Affinity {
    let absent = |label| NodeSelectorRequirement {
        key: format!("cloud.google.com/{label}"),
        operator: "DoesNotExist".to_owned(),
        values: None,
    };
    let labels = ["gke-spot", "gke-preemptible", "gke-flex-start"];
    let term =
        NodeSelectorTerm { match_expressions: Some(labels.map(absent).into()), match_fields: None };
    let required = Some(NodeSelector { node_selector_terms: vec![term] });
    let node = NodeAffinity {
        required_during_scheduling_ignored_during_execution: required,
        ..Default::default()
    };
    Affinity { node_affinity: Some(node), ..Default::default() }
}
