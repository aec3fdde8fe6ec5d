//! Reads the prices, and holds the most that a deployment could cost against its budget and its
//! project's ceiling. That counts the dearest fallback, so no fallback can break either.

use std::collections::BTreeSet;

use crate::cloud::{Fault, FaultClass};
use crate::price::{CEILINGS, CURRENCY};
use crate::record::{
    Cost, Driver, Failure, Meta, Phase, Prices, Reach, Record, ResourceId, Retention, Summary,
};
use crate::resources::Provider;
use crate::spec::wording::money;
use crate::stages::{Inputs, Report, graph};

pub async fn check(provider: &Provider, record: &Record, report: &mut Report) {
    let (spec, id) = (record.spec(), ResourceId::new("budget", &record.spec().name));
    let graph = graph(&Inputs { choices: &report.choices, ..Inputs::of(record) });
    let kept = record
        .billed()
        .filter(|(id, _)| !graph.contains(id) && record.retention(id) != Some(Retention::Delete));
    let after: Vec<(&ResourceId, &Meta)> = graph.billed().chain(kept).collect();
    let budget = spec.budget.map(|budget| budget.max_hourly);
    let ceiling = provider.ceilings.of(&spec.project);
    let is_limited = budget.or(ceiling).is_some();

    let mut prices = match read(provider, record, &after, is_limited, report).await {
        Ok(prices) => prices,
        Err(mut fault) if is_limited => {
            fault.reason = format!("its cost is limited, and is not known: {}", fault.reason);
            return report.settle(&id, Err(fault)).unwrap_or_default();
        }
        Err(fault) => {
            return report.warnings.push(format!("could not read the prices: {}", fault.reason));
        }
    };
    let cost = Cost::of(after.into_iter(), Some(&prices), Reach::WithFallbacks);
    let most = cost.hourly.unwrap_or_default().max;
    let say = |amount: f64| format!("{} {}", money(amount), prices.currency);
    let missing = Vec::from_iter(cost.missing().map(|it| format!("{}: {}", it.resource, it.what)));
    if is_limited && !missing.is_empty() {
        let reason = format!("its cost is limited, and is not known for {}", missing.join("; "));
        let remedy = match ceiling {
            Some(_) => format!("use what has a price, or ask the operator about {CEILINGS}"),
            None => "use what has a price, or take `budget` out".to_owned(),
        };
        report.problems.push(Failure::new(&id, reason, remedy));
    }
    if let Some(budget) = budget.filter(|budget| most > *budget) {
        let reason = "at the pools' maximum it would cost more for an hour than budget.maxHourly";
        let remedy = "lower a pool's `max`, drop a dear fallback, or raise the budget";
        report.problems.push(Failure::new(&id, reason, remedy).gap(say(most), say(budget)));
    }
    // A project that is over its ceiling must still be able to shrink.
    let is_alike = record.choices.prices.as_ref().is_none_or(|old| old.currency == prices.currency);
    let grows = match record.most_hourly().filter(|_| is_alike) {
        Some(before) => most > before,
        None => record.deployed_spec().is_none_or(|deployed| !deployed.is_restated_by(spec)),
    };
    if let Some(ceiling) = ceiling.filter(|_| grows)
        && let Some(others) = report.settle(&id, others(provider, record, &prices.currency).await)
        && most + others > ceiling
    {
        let reason = format!(
            "the project's ceiling is {} an hour, and its other deployments may cost {}",
            say(ceiling),
            say(others)
        );
        let remedy = format!("make one of them smaller, or ask the operator to raise {CEILINGS}");
        let left = say((ceiling - others).max(0.0));
        report.problems.push(Failure::new(&id, reason, remedy).gap(say(most), left));
    }
    prices.accepted = most;
    report.choices.prices = Some(prices);
}

async fn read(
    provider: &Provider,
    record: &Record,
    after: &[(&ResourceId, &Meta)],
    is_limited: bool,
    report: &mut Report,
) -> Result<Prices, Fault> {
    let mut items = BTreeSet::new();
    for usage in after.iter().copied().chain(record.billed()).flat_map(|(_, meta)| &meta.usage) {
        items.extend(usage.ways().iter().flat_map(|way| usage.items(*way)).map(|(item, _)| item));
    }
    // Users' own disks are found only by a destroy, which reads no prices.
    items.extend(crate::resources::google::user_data::usual_items(record.spec().location.region()));
    let currency = match provider.prices.currency(&record.spec().project).await {
        Ok(currency) => currency,
        // A limit in yen would let through any price in dollars.
        Err(mut fault) if is_limited => {
            fault.reason = format!("the billing account's currency was not read: {}", fault.reason);
            let remedy = format!("get roles/billing.viewer on that account, or set {CURRENCY}");
            return Err(fault.with_remedy(remedy));
        }
        Err(_) => {
            let note = "Prices are in US dollars, as the billing account's currency was not read";
            report.notes.push(note.to_owned());
            "USD".to_owned()
        }
    };
    provider.prices.read(&items, &currency).await
}

/// The most that the project's other deployments may cost. One that asked first has its turn first.
async fn others(provider: &Provider, record: &Record, currency: &str) -> Result<f64, Fault> {
    let key = record.key();
    let listing = provider.records.list(Some(&key.project)).await;
    let mut listing = listing.map_err(|error| Fault::caused_by(FaultClass::Transient, &error))?;
    if let Some(error) = listing.unreadable.first() {
        return Err(Fault::caused_by(FaultClass::Invalid, error).with_remedy("restore that record"));
    }
    listing.deployments.retain(|other| other.key != key);
    let is_ahead = |other: &&Summary| {
        let since = other.in_preflight_since.filter(|_| other.driver == Driver::Service);
        since.is_some_and(|since| (since, &other.key) < (record.started_at, &key))
    };
    if let Some(other) = listing.deployments.iter().find(is_ahead) {
        let reason = format!("{} has its turn at the project's ceiling first", other.key);
        return Err(Fault::new(FaultClass::Busy, reason));
    }
    let most = |other: &Summary| {
        let is_alike = other.cost.as_ref().is_none_or(|cost| cost.currency == currency);
        match other.most_hourly.filter(|most| is_alike || *most == 0.0) {
            Some(most) => Ok(most),
            // No deploy will ever price what it kept.
            None if other.phase == Phase::Destroyed => Ok(0.0),
            None => {
                let key = &other.key;
                let reason = format!(
                    "the project has a ceiling, and the cost of {key} in {currency} is not known"
                );
                Err(Fault::new(FaultClass::Invalid, reason)
                    .with_remedy(format!("deploy {key} again as it is, which reads its prices")))
            }
        }
    };
    listing.deployments.iter().map(most).sum()
}
