//! Prices as text.

use super::table::table;
use crate::engine::PlanCost;
use crate::record::{Amount, Cost, CostLine, Purchase, Unpriced};
use crate::spec::printable::one_line;
use crate::spec::wording::money;

const HEADER: [&str; 3] = ["RESOURCE", "FOR", "AN HOUR"];

pub fn headline(PlanCost { after, before }: &PlanCost, rehearsal: bool) -> String {
    let Some(total) = after.total(rehearsal) else {
        return "Cost: not known, since no prices were read.".to_owned();
    };
    let signed =
        |change: f64| format!("{}{}", if change < 0.0 { "-" } else { "+" }, money(change.abs()));
    let change = match (*before, after.hourly) {
        _ if after.missing().next().is_some() => String::new(),
        (Some(before), after) if Some(before) == after => " That is no change.".to_owned(),
        (Some(before), Some(after)) if before.max > 0.0 => format!(
            " Now it is {} an hour: {} at the minimum, {} at the maximum.",
            before,
            signed(after.min - before.min),
            signed(after.max - before.max)
        ),
        (Some(_), _) => String::new(),
        (None, _) => " What it costs now is not known.".to_owned(),
    };
    format!("Cost: {total}.{change}")
}

pub fn row(line: &CostLine) -> [String; 3] {
    let mut what = match line.count {
        Amount { min: 1, max: 1 } if line.capacity.is_none() => line.what.clone(),
        Amount { min, max } if min == max => format!("{min} x {}", line.what),
        Amount { min, max } => format!("{min} to {max} x {}", line.what),
    };
    if let Some(capacity) = line.capacity {
        what += &format!(", {capacity} at {}", money(line.each));
    }
    if let Some(fallback) = line.fallback {
        what += &format!(", or {} at {} after a fallback", fallback.capacity, money(fallback.each));
    }
    [line.resource.to_string(), what, line.hourly.to_string()]
}

/// What the sum does not tell.
pub fn remarks(cost: &Cost) -> Vec<String> {
    let is_reserved = |line: &&CostLine| line.capacity == Some(Purchase::Reservation);
    let mut remarks = Vec::from_iter(cost.lines.iter().filter(is_reserved).map(|line| {
        format!("The reservation of {} bills whether it is used or not.", line.resource)
    }));
    let name = |it: &Unpriced| format!("{}: {}", it.resource, it.what);
    for (by_use, title) in [(false, "Unpriced"), (true, "Also billed, by use")] {
        let names = Vec::from_iter(cost.unpriced.iter().filter(|it| it.by_use == by_use).map(name));
        remarks.extend((!names.is_empty()).then(|| format!("{title}: {}.", names.join("; "))));
    }
    remarks.iter().map(one_line).collect()
}

pub fn of_plan(cost: &PlanCost, rehearsal: bool) -> Vec<String> {
    let rows = table(HEADER, cost.after.lines.iter().map(row));
    let rows = rows.lines().skip(1).map(str::to_owned).chain(remarks(&cost.after));
    [headline(cost, rehearsal)].into_iter().chain(rows.map(|row| format!("  {row}"))).collect()
}

/// None if nothing bills.
pub fn billing_now(cost: &Cost, rehearsal: bool) -> Option<String> {
    let title = if rehearsal { "In Google Cloud this would bill" } else { "Billing now" };
    let headline = match cost.total(rehearsal) {
        _ if cost.lines.is_empty() && cost.unpriced.is_empty() => return None,
        Some(total) if !cost.lines.is_empty() => format!("{title}: {total}."),
        Some(_) => format!("{title}: nothing with a known hourly price."),
        None => return Some(format!("{title}: not known, until a deploy reads the prices.")),
    };
    Some([vec![headline], remarks(cost)].concat().join("\n  "))
}
