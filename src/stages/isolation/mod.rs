//! What keeps a team inside its quota and its namespace.

mod members;
pub mod network;
pub mod pod_security;

use super::Inputs;
use super::parts::peers::TEAM_LABEL;
use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::namespace::{BASELINE, POD_SECURITY_LABEL};
use crate::resources::mark::NAME_LABEL;
use crate::spec::Labels;

/// Empty for the workspace.
pub fn namespace_labels(inputs: &Inputs) -> Labels {
    let Some(team) = inputs.team else { return Labels::new() };
    let level = if team.privileged { "privileged" } else { BASELINE };
    // Kubernetes' own levels take no exceptions, so where some are needed, only our policy judges.
    let enforced = if pod_security::has_exceptions(inputs) { "privileged" } else { level };
    k8s::map([
        (TEAM_LABEL, &team.name),
        (POD_SECURITY_LABEL, level),
        ("pod-security.kubernetes.io/enforce", enforced),
    ])
}

pub fn admission_policies(inputs: &Inputs) -> Vec<Desired> {
    if inputs.spec.teams.is_empty() {
        return Vec::new();
    }
    let own = k8s::label(NAME_LABEL, "In", [&inputs.spec.name]);
    let teams = vec![own.clone(), k8s::label(TEAM_LABEL, "Exists", [""; 0])];
    let confined = vec![own, k8s::label(POD_SECURITY_LABEL, "In", [BASELINE])];
    let mut policies = vec![
        members::quota(teams.clone()),
        members::network(teams),
        pod_security::policy(inputs, confined.clone()),
    ];
    policies.extend(
        pod_security::has_exceptions(inputs).then(|| pod_security::no_shell_in_sidecars(confined)),
    );
    policies.into_iter().flat_map(|policy| policy.desired(inputs)).collect()
}
