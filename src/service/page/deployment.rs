//! One deployment: what is wrong, how far it is, and what it offers.

use maud::{Markup, html};

use super::layout;
use super::timeline::timeline;
use crate::clock::{Time, between, in_brief, to_the_minute};
use crate::record::{Outputs, Phase, Record, ServiceOutput};
use crate::spec::Nodes;
use crate::stages::Inputs;
use crate::stages::parts::pools::own_pools;

/// `flags` are what a command needs in order to find this record.
pub fn card(record: &Record, flags: &str, now: Time) -> Markup {
    let took = in_brief(between(record.started_at, record.finished_at.unwrap_or(now)));
    html! {
        article {
            h2 { (layout::link(&record.key())) " " (layout::phase(record.phase)) }
            p.quiet {
                (record.applied_spec().location) " · revision " (record.revision()) " · started " (to_the_minute(record.started_at))
                @if record.phase.is_in_flight() { " · " (took) " so far" } @else { " · took " (took) }
            }
            @if !record.applied_spec().labels.is_empty() {
                p { @for (key, value) in &record.applied_spec().labels { span.label { (key) "=" (value) } " " } }
            }
            @for (stage, failure) in record.failures() {
                div.problem {
                    p { strong { (failure.resource) } " failed in stage " (stage) }
                    p.lines { (failure.reason_with_gap()) }
                    p { strong { "Remedy: " } (failure.remedy) }
                }
            }
            @if record.phase == Phase::Failed {
                p { "Nothing is rolled back, so what exists is billing. To carry on: " (command(&format!("keelway retry {}{flags}", record.key()))) }
            }
            @if let Some(expiry) = record.expiry() { p.warning[expiry.announced] { (expiry) } }
            @for warning in &record.warnings { p.warning { (warning) } }
            (timeline(record, now))
            @if let Some(receipt) = record.destroy_receipt().filter(|receipt| !receipt.still_billing.is_empty()) {
                h3 { "Still billing" }
                dl { @for charge in &receipt.still_billing { dt { (charge.resource) } dd { (charge.what) } } }
            }
            @if !record.is_destroy() { (pools(record)) (outputs(&record.outputs)) }
        }
    }
}

fn pools(record: &Record) -> Markup {
    let (pools, views) = (own_pools(&Inputs::of(record)), record.pools());
    html! {
        @if !pools.is_empty() { h3 { "Pools" } }
        dl {
            @for pool in &pools {
                dt { (pool.name) }
                dd {
                    @match pool.nodes {
                        Nodes::Autoscaled { min, max } => { (min) " to " (max) }
                        nodes => (nodes.max()),
                    }
                    " × " (pool.machine_type)
                    @if let Some(gpus) = pool.accelerator() { ", each with " (gpus.count) " × " (gpus.model) }
                    @if let Some(topology) = &pool.topology { ", as a " (topology) " slice" }
                    @if let Some(view) = views.get(&*pool.name) {
                        @for attempt in view.attempts { span.note { "tried " (attempt.source) ": " (attempt.outcome) } }
                        @if let Some(source) = view.obtained { span.note { "runs " (source) } }
                        @if let Some(source) = view.trying { span.note { "asks for " (source) } }
                    }
                }
            }
        }
    }
}

fn outputs(outputs: &Outputs) -> Markup {
    let workspace = outputs.workspace.as_ref().map(|workspace| workspace.namespace.as_str());
    let rays = outputs.ray.iter().map(|ray| (format!("Ray: {}", ray.name), ray));
    let others = [("TensorBoard", &outputs.tensorboard), ("Grafana", &outputs.grafana)];
    let others =
        others.into_iter().filter_map(|(name, service)| Some((name.to_owned(), service.as_ref()?)));
    let queues: Vec<String> =
        outputs.queue.iter().chain(&outputs.topology_queue).cloned().collect();
    let lists = [
        ("Queues", &queues),
        ("Priorities", &outputs.priority_classes),
        ("Buckets", &outputs.buckets),
        ("Volumes", &outputs.volumes),
        ("Registries", &outputs.registries),
    ];
    html! {
        @if *outputs != Outputs::default() { h3 { "Outputs" } }
        dl {
            @if let Some(it) = &outputs.cluster { dt { "Credentials" } dd { (command(&it.get_credentials)) } }
            @if let Some(it) = &outputs.network { dt { "Network" } dd { (it.name) ", subnet " (it.subnet) } }
            @if let Some(name) = workspace { dt { "Namespace" } dd { (name) } }
            @for team in &outputs.teams { dt { "Team: " (team.name) } dd { (team) } }
            @for (name, output) in rays.chain(others) { dt { (name) } dd { (service(output, workspace)) } }
            @if let Some(url) = &outputs.gpu_dashboard { dt { "GPU dashboard" } dd { (outside(url)) } }
            @for (name, items) in lists.iter().filter(|(_, items)| !items.is_empty()) { dt { (name) } dd { (items.join(", ")) } }
        }
    }
}

fn service(output: &ServiceOutput, workspace: Option<&str>) -> Markup {
    match &output.url {
        Some(url) => outside(url),
        None => command(&output.port_forward(workspace.unwrap_or_default()).1),
    }
}

fn outside(url: &str) -> Markup {
    html! { @if url.starts_with("https://") { a href=(url) { (url) } } @else { (url) } }
}

/// It wraps between words, and not at a flag's hyphen.
fn command(line: &str) -> Markup {
    html! { code { @for word in line.split(' ') { span { (word) } " " } } }
}
