//! One deployment: what is wrong, how far it is, and what it offers.

use maud::{Markup, html};

use super::billing::billing;
use super::history::{History, history};
use super::layout::{self, command};
use super::teams::{Usage, has_queues, teams};
use super::timeline::timeline;
use crate::clock::{Time, between, in_brief, to_the_minute};
use crate::record::{Driver, Outputs, Phase, Record, ServiceOutput};
use crate::spec::Nodes;
use crate::stages::Inputs;
use crate::stages::parts::pools::own_pools;

/// What a card shows that is not in the record.
pub struct Context<'a> {
    /// What a command needs in order to find the record.
    pub flags: &'a str,
    pub now: Time,
    pub is_rehearsal: bool,
    pub is_abandoned: bool,
    pub history: Option<&'a History>,
    pub usage: Option<&'a Usage>,
}

pub fn card(record: &Record, context: &Context) -> Markup {
    let Context { flags, now, is_rehearsal, is_abandoned, .. } = *context;
    // Its stages have stood still since then.
    let now = if is_abandoned { record.updated_at } else { now };
    let took = in_brief(between(record.started_at, record.finished_at.unwrap_or(now)));
    let key = record.key();
    html! {
        article id=(key) data-key=(key) data-phase=(record.phase) {
            h2 {
                (layout::link(&key)) " "
                (layout::state(&record.summary(), is_abandoned))
            }
            p.quiet {
                (record.applied_spec().location) " · revision " (record.revision()) " · started " (to_the_minute(record.started_at))
                @if is_abandoned { " · last moved " (to_the_minute(now)) }
                @else if record.phase.is_in_flight() { " · " (took) " so far" } @else { " · took " (took) }
            }
            p { @for (key, value) in &record.applied_spec().labels { span.label { (key) "=" (value) } " " } }
            // Each part keeps its element, so that one that appears does not displace the focus in another.
            div { (problems(record, flags, is_abandoned)) }
            div { (drift(record, flags)) }
            div { (timeline(record, now)) }
            (billing(record, flags, is_rehearsal))
            div { @if has_queues(record) { (teams(record, context.usage, flags)) } }
            div { @if !record.is_destroy() { (pools(record)) } }
            div { @if !record.is_destroy() { (outputs(record, flags)) } }
            div { (history(record, context.history, flags)) }
        }
    }
}

fn problems(record: &Record, flags: &str, is_abandoned: bool) -> Markup {
    let retry = format!("keelway retry {}{flags}", record.key());
    let lacks_topic = record.driver == Driver::Service
        && !flags.contains(" --topic")
        && !flags.contains(" --sandbox");
    html! {
        @for (stage, failure) in record.failures() {
            div.problem {
                p { strong { (failure.resource) } " failed in stage " (stage) }
                p.lines { (failure.reason_with_gap()) }
                p { strong { "Remedy: " } (failure.remedy) }
            }
        }
        @if is_abandoned {
            p.problem { strong { "Nobody is driving this." } " The command that was working on it has stopped." }
        }
        @if record.phase == Phase::Failed || is_abandoned {
            p { "Nothing is rolled back, so what exists is billing. To carry on: " (command(&retry)) }
        }
        @if lacks_topic && matches!(record.phase, Phase::Failed | Phase::Destroyed) {
            p.quiet { "The service manages this deployment. To have it do the work, add " code { "--topic" } " with your request topic." }
        }
        @if let Some(expiry) = record.expiry() { p.warning[expiry.announced] { (expiry) } }
        @for warning in &record.warnings { p.warning { (warning) } }
    }
}

fn drift(record: &Record, flags: &str) -> Markup {
    html! {
        @if let Some(check) = record.drift.as_ref().filter(|check| !check.found.is_empty()) {
            div.warning {
                p { "Drift at " (to_the_minute(check.checked_at)) ": " (command(&format!("keelway drift {}{flags}", record.key()))) }
                ul { @for (id, state) in &check.found { li { (id) " is " (state) } } }
            }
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

/// Its commands are Keelway's own, since gcloud and kubectl know nothing of a rehearsal.
fn outputs(record: &Record, flags: &str) -> Markup {
    let (outputs, key) = (&record.outputs, record.key());
    let service = |site: &str, output: &ServiceOutput| match &output.url {
        Some(url) => outside(url),
        None => command(&format!("keelway open {key} {site}{flags}")),
    };
    let workspace = outputs.workspace.as_ref().map(|workspace| workspace.namespace.as_str());
    let rays = outputs
        .ray
        .iter()
        .map(|ray| (format!("Ray: {}", ray.name), format!("ray/{}", ray.name), ray));
    let others = [("TensorBoard", &outputs.tensorboard), ("Grafana", &outputs.grafana)];
    let others = others.into_iter().filter_map(|(name, service)| {
        Some((name.to_owned(), name.to_lowercase(), service.as_ref()?))
    });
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
            @if outputs.cluster.is_some() { dt { "Credentials" } dd { (command(&format!("keelway kubeconfig {key}{flags}"))) } }
            @if let Some(it) = &outputs.network { dt { "Network" } dd { (it.name) ", subnet " (it.subnet) } }
            @if let Some(name) = workspace { dt { "Namespace" } dd { (name) } }
            @for team in &outputs.teams { dt { "Team: " (team.name) } dd { (team.describe(record.applied_spec())) } }
            @for (name, site, output) in rays.chain(others) { dt { (name) } dd { (service(&site, output)) } }
            @if let Some(url) = &outputs.gpu_dashboard { dt { "GPU dashboard" } dd { (outside(url)) } }
            @for (name, items) in lists.iter().filter(|(_, items)| !items.is_empty()) { dt { (name) } dd { (items.join(", ")) } }
        }
    }
}

fn outside(url: &str) -> Markup {
    html! { @if url.starts_with("https://") { a href=(url) { (url) } } @else { (url) } }
}
