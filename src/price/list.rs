//! Reads the prices that a deployment needs, in its billing account's currency.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::try_join_all;
use google_cloud_gax::paginator::ItemPaginator;

use super::cache::Cache;
use super::skus::{self, Service, Sku};
use crate::clock::Clock;
use crate::cloud::{Api, Fault, FaultClass, Google, OrAbsent};
use crate::record::{Item, Prices};
use crate::settings::{Environment, SettingError};
use crate::spec::ProjectId;

pub const CURRENCY: &str = "KEELWAY_CURRENCY";

pub struct PriceList {
    google: Arc<Google>,
    clock: Arc<dyn Clock>,
    stated_currency: Option<String>,
    currencies: Cache<String>,
    skus: Cache<Vec<Sku>>,
}

fn is_currency(code: &str) -> bool {
    code.len() == 3 && code.bytes().all(|letter| letter.is_ascii_uppercase())
}

impl PriceList {
    pub fn new(
        google: Arc<Google>,
        clock: Arc<dyn Clock>,
        env: &Environment,
    ) -> Result<Self, SettingError> {
        let stated_currency = env.get(CURRENCY).map(str::to_uppercase);
        if let Some(code) = stated_currency.as_ref().filter(|code| !is_currency(code)) {
            return Err(SettingError {
                variable: CURRENCY.to_owned(),
                problem: format!("is {code:?}, which is not a currency's code"),
                remedy: "write it like EUR".to_owned(),
            });
        }
        let folder = env.home().ok().map(|home| home.join("prices"));
        let endpoint = google.rest_endpoint(Api::CloudBilling);
        let currencies = Cache::new(folder.clone(), endpoint.clone(), clock.clone());
        let skus = Cache::new(folder, endpoint, clock.clone());
        Ok(Self { google, clock, stated_currency, currencies, skus })
    }

    pub async fn currency(&self, project: &ProjectId) -> Result<String, Fault> {
        if let Some(stated) = &self.stated_currency {
            return Ok(stated.clone());
        }
        let name = format!("currency-{project}");
        Ok(self.currencies.get(&name, self.read_currency(project).boxed()).await?.value.clone())
    }

    async fn read_currency(&self, project: &ProjectId) -> Result<String, Fault> {
        let billing = self.google.billing().await?;
        let get = billing.get_project_billing_info().set_name(format!("projects/{project}"));
        let name = get.send().await?.billing_account_name;
        if name.is_empty() {
            return Err(Fault::new(FaultClass::Invalid, "the project has no billing account"));
        }
        let code = billing.get_billing_account().set_name(name).send().await?.currency_code;
        match is_currency(&code) {
            true => Ok(code),
            false => Err(Fault::new(FaultClass::Invalid, "its billing account names no currency")),
        }
    }

    /// An item for which no SKU is found is left out.
    pub async fn read(&self, items: &BTreeSet<Item>, currency: &str) -> Result<Prices, Fault> {
        let mut needed = BTreeSet::new();
        for Item { meter, region, .. } in items {
            needed.extend(
                skus::services(meter).into_iter().map(|service| (service, region.as_str())),
            );
        }
        let mut reads = Vec::new();
        for (service, region) in needed {
            reads.push(async move {
                let name = format!("{}-{region}-{currency}", service.key());
                let read = self.read_skus(service, region, currency).boxed();
                Ok::<_, Fault>(((service, region), self.skus.get(&name, read).await?))
            });
        }
        let lists = BTreeMap::from_iter(try_join_all(reads).await?);
        let rate = |item: &Item| {
            let services = skus::services(&item.meter);
            let is_its = |(service, region): &(Service, &str)| {
                services.contains(service) && *region == item.region
            };
            let lists = lists.iter().filter(|(key, _)| is_its(key)).map(|(_, list)| list);
            Some((item.to_string(), skus::rate(item, lists.flat_map(|list| &list.value))?))
        };
        Ok(Prices {
            currency: currency.to_owned(),
            read_at: lists.values().map(|list| list.at).min().unwrap_or(self.clock.now()),
            rates: items.iter().filter_map(rate).collect(),
            accepted: 0.0,
        })
    }

    /// Compute Engine has tens of thousands, so only the region's are kept.
    async fn read_skus(
        &self,
        service: Service<'_>,
        region: &str,
        currency: &str,
    ) -> Result<Vec<Sku>, Fault> {
        let (catalog, mut kept) = (self.google.catalog().await?, Vec::new());
        let parents = match service {
            Service::Named(word) => self.services_named(word).await?,
            known => vec![format!("services/{}", known.key())],
        };
        for parent in parents {
            let mut all =
                catalog.list_skus().set_currency_code(currency).set_parent(parent).by_item();
            while let Some(Some(sku)) = all.next().await.transpose().or_absent()? {
                kept.extend(Sku::in_region(&sku, region));
            }
        }
        Ok(kept)
    }

    async fn services_named(&self, word: &str) -> Result<Vec<String>, Fault> {
        let (mut all, mut found) =
            (self.google.catalog().await?.list_services().by_item(), Vec::new());
        while let Some(service) = all.next().await.transpose()? {
            found.extend(service.display_name.contains(word).then_some(service.name));
        }
        Ok(found)
    }
}
