//! Binary Authorization's policy. No cluster of the sandbox enforces it.

use std::collections::BTreeMap;

use crate::wire::{Call, Reply, Result, Route, enumeration, message, reply, require};
use crate::world::World;

pub const ROUTES: &[Route] =
    &[Route::new("GET /v1/projects/*/policy", get), Route::new("PUT /v1/projects/*/policy", put)];

enumeration! {
    Evaluation { AlwaysAllow = 1, RequireAttestation = 2, AlwaysDeny = 3 }
    Enforcement { EnforcedBlockAndAuditLog = 1, DryrunAuditLogOnly = 2 }
    SystemImages { Enable = 1, Disable = 2 }
}

message! {
    Policy {
        name: String,
        global_policy_evaluation_mode: SystemImages,
        admission_whitelist_patterns: Vec<Pattern>,
        cluster_admission_rules: BTreeMap<String, Rule>,
        default_admission_rule: Rule,
    }
    Pattern { name_pattern: String }
    Rule { evaluation_mode: Evaluation, enforcement_mode: Enforcement, require_attestations_by: Vec<String> }
}

/// By project.
pub type Policies = BTreeMap<String, Policy>;

fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let allows = Rule {
        evaluation_mode: Evaluation::AlwaysAllow,
        enforcement_mode: Enforcement::EnforcedBlockAndAuditLog,
        ..Rule::default()
    };
    let usual = Policy {
        global_policy_evaluation_mode: SystemImages::Enable,
        default_admission_rule: allows,
        ..Policy::default()
    };
    let policy = world.image_policies.get(&project).cloned().unwrap_or(usual);
    reply(Policy { name: format!("projects/{project}/policy"), ..policy })
}

fn put(world: &mut World, call: &mut Call) -> Result<Reply> {
    let ([project], policy) = (call.params(), call.json::<Policy>()?);
    require!(
        policy.default_admission_rule != Rule::default(),
        "The default admission rule is required."
    );
    for Pattern { name_pattern } in &policy.admission_whitelist_patterns {
        require!(
            !name_pattern.trim_end_matches('*').contains('*'),
            "A wildcard must end its pattern: {name_pattern}"
        );
    }
    world.image_policies.insert(project, policy);
    get(world, call)
}
