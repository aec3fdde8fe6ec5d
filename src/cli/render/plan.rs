//! A plan, and drift, as text.

use std::collections::BTreeMap;

use super::store::preparation;
use super::{cost, count};
use crate::cli::colour::style;
use crate::cli::output::Output;
use crate::engine::{Action, Drift, Plan, PlanItem, Total};
use crate::preflight::Interruption;
use crate::record::{Amount, Check, CheckResult, Failure, Key};
use crate::resources::{Change, Impact};
use crate::spec::SpecChange;
use crate::spec::printable::field;
use crate::store::Preparation;

const LONGEST_CHANGE: usize = 240;

/// A plan of no more items is shown whole.
const MOST_UNFOLDED: usize = 8;

/// `problems` are those that stop the command at hand.
pub fn plan(
    key: &Key,
    plan: &Plan,
    state: Option<&Preparation>,
    problems: &[Failure],
    out: Output,
) -> String {
    let mut lines = Vec::new();
    if !plan.items.is_empty() {
        lines.push(format!("Plan for {key}:"));
    } else if problems.is_empty() {
        lines.push(format!("No changes for {key}."));
    }
    // A plan that could not reach the project knows nothing of that.
    if !plan.digest.is_empty() {
        let price = cost::of_plan(&plan.cost, out.rehearsal);
        let is_whole = !plan.items.is_empty() || !problems.is_empty() || out.verbose;
        lines.extend(price.into_iter().take(if is_whole { usize::MAX } else { 1 }));
    }
    lines.extend(changes(plan, out));
    lines.extend(state.into_iter().flat_map(preparation).map(field));
    lines.extend(findings(plan, problems.is_empty()));
    lines.extend(problems.iter().map(|problem| format!("{} {problem}", style("problem:").red())));
    if !problems.is_empty() {
        lines.push(format!("{}; nothing was changed.", count(problems.len(), "problem")));
    }
    lines.join("\n")
}

/// Without the price and the checks.
pub fn differences(plan: &Plan, out: Output) -> String {
    let problems =
        plan.problems.iter().map(|problem| format!("{} {problem}", style("problem:").red()));
    Vec::from_iter(changes(plan, out).into_iter().chain(problems)).join("\n")
}

/// First what is lost or stopped, then the edit, then the rest by stage.
pub fn changes(plan: &Plan, out: Output) -> Vec<String> {
    let folds = !out.verbose && plan.items.len() > MOST_UNFOLDED;
    let (lost, rest): (Vec<&PlanItem>, Vec<&PlanItem>) =
        plan.items.iter().partition(|item| matches!(item.action, Action::Delete | Action::Replace));
    let mut lines = section("Deleted or replaced", &lost, false, out);
    for Interruption { what, cause, pods, .. } in &plan.interruptions {
        lines.push(format!("{} {what}, because of {cause}", style("interrupts:").red()));
        lines.extend(pods.iter().map(|pod| format!("              pod {pod}")));
    }
    if !plan.spec_changes.is_empty() {
        lines.push("In the spec:".to_owned());
        let line = |change: &SpecChange| {
            format!("  {}", console::truncate_str(&change.to_string(), LONGEST_CHANGE, "..."))
        };
        lines.extend(plan.spec_changes.iter().map(line));
    }
    let mut by_stage: BTreeMap<_, Vec<&PlanItem>> = BTreeMap::new();
    rest.into_iter().for_each(|item| by_stage.entry(item.stage).or_default().push(item));
    for (stage, items) in by_stage {
        let title = stage.map_or("Other".to_owned(), |stage| format!("Stage {stage}"));
        lines.extend(section(&title, &items, folds, out));
    }
    lines.extend(tally(plan));
    if !plan.totals.is_empty() && !plan.items.is_empty() {
        let sizes: Vec<String> = plan.totals.iter().map(size).collect();
        lines.push(format!("Totals: {}.", sizes.join("; ")));
        lines.extend(plan.notes.iter().map(|note| format!("{note}.")));
    }
    lines.iter().map(field).collect()
}

fn section(title: &str, items: &[&PlanItem], folds: bool, out: Output) -> Vec<String> {
    let folds = folds && items.iter().filter(|item| item.is_plumbing).count() > 1;
    let (folded, shown): (Vec<&PlanItem>, Vec<&PlanItem>) =
        items.iter().partition(|item| folds && item.is_plumbing);
    let mut lines = Vec::from_iter((!items.is_empty()).then(|| format!("{title}:")));
    for item in shown {
        let summary = Some(&item.summary).filter(|summary| !summary.is_empty());
        let summary = style(summary.map(|summary| format!("  ({summary})")).unwrap_or_default());
        lines.push(format!("  {} {}{}", action(item.action), item.resource, summary.dim()));
        lines.extend(field_changes(&item.changes, out.verbose));
    }
    let mut kinds: BTreeMap<String, usize> = BTreeMap::new();
    for id in folded.iter().map(|item| item.resource.to_string()) {
        *kinds.entry(id.split('/').next().unwrap_or_default().to_owned()).or_default() += 1;
    }
    let kinds = Vec::from_iter(kinds.iter().map(|(kind, number)| format!("{number} x {kind}")));
    if !kinds.is_empty() {
        lines.push(format!("  {} {}", action(Action::Create), style(kinds.join(", ")).dim()));
    }
    lines
}

fn action(action: Action) -> String {
    let word = style(format!("{action:<8}"));
    match action {
        Action::Create | Action::Adopt => word.green(),
        Action::Replace | Action::Delete => word.red(),
        Action::Update | Action::Release | Action::Keep | Action::Unknown => word.yellow(),
    }
}

/// None if nothing changes.
pub fn tally(plan: &Plan) -> Option<String> {
    let mut totals: BTreeMap<Action, usize> = BTreeMap::new();
    plan.items.iter().for_each(|item| *totals.entry(item.action).or_default() += 1);
    let total = |(action, number): (&Action, &usize)| match action {
        Action::Unknown => format!("{number} that could not be read"),
        action => format!("{number} to {action}"),
    };
    (!totals.is_empty())
        .then(|| format!("{}.", Vec::from_iter(totals.iter().map(total)).join(", ")))
}

pub fn findings(plan: &Plan, may_go_ahead: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if may_go_ahead && !plan.unconsented.is_empty() {
        lines.push("Stopping running work takes a yes on a terminal, or --allow-interrupt.".into());
    }
    lines.extend(checks(&plan.checks));
    let warning = |warning: &String| format!("{} {warning}", style("warning:").yellow());
    lines.into_iter().chain(plan.warnings.iter().map(warning)).map(field).collect()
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

/// Unless `verbose`, a run of changes to one field of a list's entries takes one line.
fn field_changes(changes: &[Change], verbose: bool) -> Vec<String> {
    let in_any_entry = |change: &Change| {
        let parts = change
            .field
            .split('[')
            .map(|part| part.trim_start_matches(|letter: char| letter.is_ascii_digit()));
        Vec::from_iter(parts).join("[")
    };
    let is_alike = |one: &Change, other: &Change| {
        in_any_entry(one) == in_any_entry(other) && one.impact == other.impact
    };
    let mut lines = Vec::new();
    for run in changes.chunk_by(is_alike) {
        match run {
            [first, _, _, ..] if !verbose => {
                lines.push(change_line(
                    &format!("{}: {} values change", in_any_entry(first), run.len()),
                    first,
                ));
            }
            _ => lines.extend(run.iter().map(|change| {
                let is_long = !verbose && change.to_string().len() > LONGEST_CHANGE;
                let text = if is_long {
                    format!("{}: changes; --verbose shows how", change.field)
                } else {
                    change.to_string()
                };
                change_line(&text, change)
            })),
        }
    }
    lines
}

fn change_line(text: &str, change: &Change) -> String {
    let why = match change.impact {
        Impact::InPlace => "",
        Impact::Restart => "  (can stop what runs there)",
        Impact::Replace => "  (cannot change in place)",
    };
    format!("             {text}{why}")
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
        let shown = |change: &Change| {
            change_line(&console::truncate_str(&change.to_string(), LONGEST_CHANGE, "..."), change)
        };
        lines.extend(drift.changes.iter().map(shown));
    }
    lines.iter().map(field).collect::<Vec<_>>().join("\n")
}
