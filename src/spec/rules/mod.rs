//! What the schema cannot say: rules between fields, and Google's and Kubernetes' name rules.

mod capacity;
mod cluster;
mod common;
mod hardware;
mod iap;
mod machines;
mod maintenance;
mod manifests;
mod names;
mod network;
mod node_labels;
mod pools;
mod ray;
mod storage;
mod teams;
mod workloads;

use super::findings::Findings;
use super::{Spec, path};
use common::each;

pub fn check(spec: &Spec, findings: &mut Findings) {
    names::google_labels(&spec.labels, findings);
    for (at, api) in each("apis", &spec.apis) {
        names::API.check(&at, api, findings);
    }
    let timeouts = each("nodePools", &spec.node_pools)
        .map(|(at, pool)| (path::key(&at, "capacityTimeout"), pool.capacity_timeout.as_ref()));
    for (at, span) in timeouts
        .chain([("expiry.after".to_owned(), spec.expiry.as_ref().map(|expiry| &expiry.after))])
    {
        if span.is_some_and(|span| span.duration().is_zero()) {
            findings.report(
                &at,
                "this leaves no time at all",
                "write a longer duration, such as 1h",
            );
        }
    }
    network::check(spec, findings);
    cluster::check(spec, findings);
    pools::check(spec, findings);
    storage::check(spec, findings);
    workloads::check(spec, findings);
    ray::check(spec, findings);
    iap::check(spec, findings);
    teams::check(spec, findings);
    manifests::check(spec, findings);
}
