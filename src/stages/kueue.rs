//! JobSet and then Kueue, installed and answering.

use std::time::Duration;

use super::parts::controllers;
use super::{Definition, Inputs};
use crate::events::Milestone;
use crate::resources::kubernetes::jobset::{self, JobSet};
use crate::resources::kubernetes::operator::OperatorConfig;
use crate::resources::kubernetes::operator_settings::Settings;
use crate::resources::{Desired, Kind, Ownership};

pub const STAGE: Definition = Definition::new(
    &[Milestone::ClusterReady],
    Milestone::KueueReady,
    Duration::from_mins(20),
    desired,
);

pub fn jobset(inputs: &Inputs) -> Option<JobSet> {
    inputs.spec.kueue.as_ref().map(|_| JobSet::on(inputs.cluster()))
}

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let Some(version) = inputs.kueue_version() else { return Vec::new() };
    let config = |version: &str, adopts, settings: Option<Settings>| OperatorConfig {
        version: version.to_owned(),
        adopts,
        settings: settings
            .or_else(|| Some(Settings::mirroring(Some(inputs.spec.image_mirror.clone()?)))),
    };
    let jobset = jobset(inputs).map(|jobset| {
        let settings = inputs.choices.own_kueue.as_ref().map(|_| controllers::jobset(inputs));
        let desired =
            Desired::new(Ownership::Share, &jobset, &config(jobset::VERSION, false, settings));
        desired.within(inputs.cluster().id()).described(jobset::VERSION)
    });
    let settings = inputs.choices.own_kueue.as_ref().map(|_| controllers::kueue(inputs));
    let kueue = config(version, inputs.choices.adopted.kueue.is_some(), settings);
    // While Kueue's webhook is starting, no other Deployment can be made.
    let kueue = Desired::new(Ownership::Share, &inputs.kueue(), &kueue)
        .within(inputs.cluster().id())
        .needs(jobset.iter().map(|jobset| jobset.id.clone()))
        .described(version);
    jobset.into_iter().chain([kueue]).collect()
}
