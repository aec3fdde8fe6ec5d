//! A plan, and drift, as text.

use std::collections::BTreeMap;

use super::count;
use super::store::preparation;
use crate::cli::colour::style;
use crate::engine::{Action, Drift, Plan, Total};
use crate::preflight::Interruption;
use crate::record::{Amount, Check, CheckResult, Failure, Key};
use crate::resources::{Change, Impact};
use crate::spec::printable::field;
use crate::store::Preparation;

const LONGEST_CHANGE: usize = 240;

/// `problems` are those that stop the command at hand.
pub fn plan(key: &Key, plan: &Plan, state: Option<&Preparation>, problems: &[Failure]) -> String {
    let mut lines = Vec::new();
    if !plan.items.is_empty() {
        lines.push(format!("Plan for {key}:"));
    }
    let mut totals: BTreeMap<Action, usize> = BTreeMap::new();
    for item in &plan.items {
        *totals.entry(item.action).or_default() += 1;
        let action = style(format!("{:<8}", item.action));
        let action = match item.action {
            Action::Create | Action::Adopt => action.green(),
            Action::Replace | Action::Delete => action.red(),
            Action::Update | Action::Release | Action::Keep | Action::Unknown => action.yellow(),
        };
        let summary = Some(&item.summary)
            .filter(|summary| !summary.is_empty())
            .map(|summary| format!("  ({summary})"));
        lines.push(format!(
            "  {action} {}{}",
            item.resource,
            style(summary.unwrap_or_default()).dim()
        ));
        lines.extend(item.changes.iter().map(change));
    }
    let total = |(action, number): (&Action, &usize)| match action {
        Action::Unknown => format!("{number} that could not be read"),
        action => format!("{number} to {action}"),
    };
    if !totals.is_empty() {
        lines.push(format!("{}.", totals.iter().map(total).collect::<Vec<_>>().join(", ")));
    } else if problems.is_empty() {
        lines.push(format!("No changes for {key}."));
    }
    if !plan.totals.is_empty() && !plan.items.is_empty() {
        let sizes: Vec<String> = plan.totals.iter().map(size).collect();
        lines.push(format!("Totals: {}.", sizes.join("; ")));
        lines.extend(plan.notes.iter().map(|note| format!("{note}.")));
    }
    lines.extend(state.into_iter().flat_map(preparation));
    for Interruption { what, cause, pods, .. } in &plan.interruptions {
        lines.push(format!("{} {what}, because of {cause}", style("interrupts:").red()));
        lines.extend(pods.iter().map(|pod| format!("              pod {pod}")));
    }
    if problems.is_empty() && !plan.unconsented.is_empty() {
        lines.push("Stopping running work takes a yes on a terminal, or --allow-interrupt.".into());
    }
    lines.extend(checks(&plan.checks));
    lines.extend(
        plan.warnings.iter().map(|warning| format!("{} {warning}", style("warning:").yellow())),
    );
    let mut lines: Vec<String> = lines.iter().map(field).collect();
    lines.extend(problems.iter().map(|problem| format!("{} {problem}", style("problem:").red())));
    if !problems.is_empty() {
        lines.push(format!("{}; nothing was changed.", count(problems.len(), "problem")));
    }
    lines.join("\n")
}

fn checks(results: &BTreeMap<Check, CheckResult>) -> Option<String> {
    let mut by_result: BTreeMap<CheckResult, Vec<String>> = BTreeMap::new();
    for (check, result) in results {
        by_result.entry(*result).or_default().push(check.to_string());
    }
    let groups: Vec<String> =
        by_result.iter().map(|(result, names)| format!("{result}: {}", names.join(", "))).collect();
    (!groups.is_empty()).then(|| format!("Checks {}.", groups.join("; ")))
}

fn change(change: &Change) -> String {
    let why = match change.impact {
        Impact::InPlace => "",
        Impact::Restart => "  (stops what runs there)",
        Impact::Replace => "  (cannot change in place)",
    };
    let text = change.to_string();
    format!("             {}{why}", console::truncate_str(&text, LONGEST_CHANGE, "..."))
}

fn size((what, Total { before, after }): (&String, &Total)) -> String {
    let range = |Amount { min, max }: &Amount| {
        if min == max { min.to_string() } else { format!("{min}-{max}") }
    };
    if before == after {
        format!("{what} {}", range(after))
    } else {
        format!("{what} {} -> {}", range(before), range(after))
    }
}

pub fn drift(key: &Key, found: &[Drift]) -> String {
    if found.is_empty() {
        return format!("No drift in {key}.");
    }
    let mut lines = vec![format!("Drift in {key}:")];
    for drift in found {
        let line = format!(
            "  {} {}  {}",
            style(format!("{:<8}", drift.state)).yellow(),
            drift.resource,
            drift.detail
        );
        lines.push(line.trim_end().to_owned());
        lines.extend(drift.changes.iter().map(change));
    }
    lines.iter().map(field).collect::<Vec<_>>().join("\n")
}
