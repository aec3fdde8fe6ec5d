//! Whether Kueue is Keelway's to configure, and which release it will be.

use crate::record::Record;
use crate::resources::kubernetes::kueue_operator::Kueue;
use crate::resources::{Call, Desired, Kind, Mark, Observed, Operations, Provider};
use crate::stages::{Inputs, Report};

pub async fn choose(provider: &Provider, record: &Record, report: &Report) -> Option<String> {
    let inputs = Inputs { choices: &report.choices, ..Inputs::of(record) };
    let asked =
        inputs.kueue_version().filter(|_| report.choices.adopted.kueue.is_none())?.to_owned();
    let is_new = !inputs.spec.cluster.existing && !record.adopts();
    if is_new && !record.inventory.contains_key(&inputs.cluster().id()) {
        return Some(asked);
    }
    let Desired { id, locator, .. } = Desired::borrowed(&inputs.kueue());
    match provider.observe(&Call::new(record, &id, &locator)).await {
        Ok(Observed::Resource(seen)) => match seen.state.mark {
            Mark::Shared { used_by_others: true, .. } => {
                Kueue::INSTALLED_VERSION.in_state(&seen.state).or(Some(asked))
            }
            Mark::Shared { .. } => Some(asked),
            _ => None,
        },
        // The plan reports a cluster that cannot be read.
        Err(_) if record.inventory.contains_key(&id) => record.choices.own_kueue.clone(),
        _ => Some(asked),
    }
}
