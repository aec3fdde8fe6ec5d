//! A manifest must not name an object that Keelway is to make. One that exists shows when it is read.

use std::collections::BTreeMap;

use crate::record::{Failure, Record};
use crate::resources::kubernetes::client_secret::ClientSecret;
use crate::resources::kubernetes::namespace::Namespace;
use crate::resources::kubernetes::object::{Object, ObjectKind};
use crate::resources::kubernetes::user_object::UserObject;
use crate::resources::kubernetes::volume::Volume;
use crate::resources::{Desired, Kind};
use crate::spec::{full_kind, object_path};
use crate::stages::{Inputs, Report, graph};

fn path_of(Desired { locator, .. }: &Desired) -> Option<String> {
    let kind = match locator.kind.as_str() {
        Namespace::KIND => "namespace".to_owned(),
        Volume::KIND => "persistentvolumeclaim".to_owned(),
        ClientSecret::KIND => "secret".to_owned(),
        Object::KIND => {
            let kind: ObjectKind = serde_json::from_value(locator.at["kind"].clone()).ok()?;
            let group = kind.names().1.first()?.split_once('/').map_or("", |(group, _)| group);
            full_kind(group, &kind.to_string())
        }
        _ => return None,
    };
    Some(object_path(&kind, locator.at["namespace"].as_str(), locator.at["name"].as_str()?))
}

pub fn check(record: &Record, report: &mut Report) {
    let inputs = Inputs { choices: &report.choices, ..Inputs::of(record) };
    if inputs.spec.manifests.is_empty() {
        return;
    }
    let graph = graph(&inputs);
    let own = BTreeMap::from_iter(
        graph.iter().filter_map(|desired| Some((path_of(desired)?, &desired.id))),
    );
    let clashes = inputs.spec.manifests.iter().filter_map(|manifest| {
        let reason = format!("Keelway makes this object itself, as {}", own.get(&manifest.path())?);
        Some(Failure::new(
            &UserObject::of(inputs.cluster(), manifest).id(),
            reason,
            "remove it, or give it another name",
        ))
    });
    report.problems.extend(Vec::from_iter(clashes));
}
