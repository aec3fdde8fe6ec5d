//! Cloud Billing. Every project has billing on, in one account that pays in US dollars.

use serde_json::{Value, json};

use super::projects;
use crate::catalog::skus::{self, Sku};
use crate::faults::Fault;
use crate::wire::{Call, Code, Reply, Result, Route, page, reply, require};
use crate::world::World;

pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/projects/*/billingInfo", billing_info),
    Route::new("GET /v1/billingAccounts/*", account),
    Route::new("GET /v1/services", list_services).query(&["pageSize", "pageToken"]),
    Route::new("GET /v1/services/*/skus", list_skus).query(&[
        "currencyCode",
        "pageSize",
        "pageToken",
    ]),
];

const ACCOUNT: &str = "000000-5A4DB0-000000";
/// Google's pages hold 5,000, which the sample would not fill.
const PAGE: usize = 1000;
/// Samples of what a dollar buys.
const CURRENCIES: [(&str, f64); 3] = [("USD", 1.0), ("EUR", 0.9), ("JPY", 150.0)];

fn billing_info(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    let set = world.faults.read(|fault| match fault {
        Fault::Billing(enabled) => Some(*enabled),
        _ => None,
    });
    reply(json!({
        "name": format!("projects/{id}/billingInfo"),
        "projectId": id,
        "billingAccountName": format!("billingAccounts/{ACCOUNT}"),
        "billingEnabled": set.unwrap_or(true),
    }))
}

fn account(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    if id != ACCOUNT {
        return Err(Code::PermissionDenied.because("The caller does not have permission"));
    }
    let currency = world.faults.read(|fault| match fault {
        Fault::Currency(code) => Some(code.as_str()),
        _ => None,
    });
    let name = format!("billingAccounts/{id}");
    reply(json!({"name": name, "open": true, "currencyCode": currency.unwrap_or("USD")}))
}

pub fn exchange_rate(currency: &str) -> Option<f64> {
    CURRENCIES.iter().find(|(code, _)| *code == currency).map(|(_, rate)| *rate)
}

fn list_services(_: &mut World, _: &mut Call) -> Result<Reply> {
    let show = |(id, name)| json!({"name": format!("services/{id}"), "serviceId": id, "displayName": name});
    reply(json!({"services": skus::SERVICES.map(show)}))
}

fn list_skus(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [service] = call.params();
    if skus::SERVICES.iter().all(|(id, _)| *id != service) {
        return Err(Code::NotFound.because("Requested entity was not found."));
    }
    let asked = call.query_text("currencyCode");
    let currency = if asked.is_empty() { "USD" } else { &asked };
    let rate = exchange_rate(currency);
    require!(rate.is_some(), "Request contains an invalid argument.");
    // In the order of a hash, which says nothing of what they are.
    let with_id = |sku: Sku| (projects::number(&sku.description).to_string(), sku);
    let mut all = Vec::from_iter(skus::of_service(&service).into_iter().map(with_id));
    all.sort_by(|(one, _), (other, _)| one.cmp(other));
    let size = call.query_number("pageSize")?.unwrap_or(0);
    let keyed = all.iter().map(|entry| (&entry.0, entry));
    let (found, next) = page(keyed, &call.query_text("pageToken"), size, PAGE)?;
    let show = |(id, sku): &(String, Sku)| {
        let set = world.faults.read(|fault| match fault {
            Fault::Price { description, usd } => {
                description.0.is_match(&sku.description).then_some(*usd)
            }
            _ => None,
        });
        let price = set.unwrap_or(sku.usd) * rate.unwrap_or(1.0);
        json!({
            "name": format!("services/{service}/skus/{id}"),
            "skuId": id,
            "description": sku.description,
            // Google says so of flex-start too, and of some Spot SKUs.
            "category": {"usageType": "OnDemand"},
            "serviceRegions": sku.regions,
            "pricingInfo": [{
                "pricingExpression": {"usageUnit": sku.unit, "tieredRates": tiers(sku, price, currency)},
            }],
        })
    };
    reply(json!({"skus": Vec::from_iter(found.into_iter().map(show)), "nextPageToken": next}))
}

fn tiers(sku: &Sku, price: f64, currency: &str) -> Vec<Value> {
    let tier = |start: u32, price: f64| {
        let nanos = (price * 1e9).round() as u64;
        let (units, nanos) = ((nanos / 1_000_000_000).to_string(), nanos % 1_000_000_000);
        let money = json!({"currencyCode": currency, "units": units, "nanos": nanos});
        json!({"startUsageAmount": start, "unitPrice": money})
    };
    if sku.has_allowance { vec![tier(0, 0.0), tier(30, price)] } else { vec![tier(0, price)] }
}
