//! The real `Operations`: hands each call to the kind or the task that it names.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::handler::{Handler, unreadable};
use super::{
    Call, Context, Observed, Operations, Provider, Purpose, Started, Write, google, kubernetes,
    tasks,
};
use crate::cloud::{Access, Fault, Running, Target};
use crate::record::Operation;

pub fn handlers() -> impl Iterator<Item = &'static Handler> {
    [google::KINDS, kubernetes::KINDS, tasks::TASKS].into_iter().flatten()
}

fn handler(Call { locator, .. }: &Call) -> Result<&'static Handler, Fault> {
    let found = handlers().find(|handler| handler.kind == locator.kind);
    found.ok_or_else(|| unreadable(format!("no kind is called {:?}", locator.kind)))
}

/// None for a kind whose operations take only seconds.
pub fn least_time(call: &Call) -> Option<Duration> {
    handler(call).ok().map(|handler| handler.least_time).filter(|time| !time.is_zero())
}

#[async_trait]
impl Operations for Provider {
    async fn observe(&self, call: &Call) -> Result<Observed, Fault> {
        let (observe, cx) =
            (handler(call)?.observe, Context { provider: self.clone(), call: call.clone() });
        if call.config.is_some() || call.purpose != Purpose::Review {
            return observe(&cx).await;
        }
        // Everything that leaves a cluster or a bucket asks at once whether that is still there.
        let key = json!([call.token.to_string(), call.locator]).to_string();
        self.lookups.join(key, (), move |_| async move { observe(&cx).await }).await.1
    }

    async fn write(&self, call: &Call, write: &Write) -> Started {
        (handler(call)?.write)(&Context { provider: self.clone(), call: call.clone() }, write).await
    }

    async fn wait(&self, operation: &Operation) -> Option<Running> {
        let Target { project, .. } = Target::of_operation(operation)?;
        let wait = Box::pin(self.google.wait(operation));
        self.quotas.charge(&project, Access::Read, wait).await.ok()?
    }

    async fn poll(&self, operation: &Operation) -> Result<Running, Fault> {
        let poll = Box::pin(self.google.poll(operation));
        match Target::of_operation(operation) {
            Some(target) => self.attempt(target, Access::Read, poll).await,
            None => poll.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::record::{Choices, Key, Uid};
    use crate::resources::Owner;
    use crate::resources::kubernetes::object::ObjectKind;
    use crate::stages::{Inputs, graph};

    #[test]
    fn the_lifecycle_tests_specs_ask_for_every_kind() {
        let mut desired = Vec::new();
        for text in [
            include_str!("../../tests/specs/every-kind.yaml"),
            include_str!("../../tests/specs/guest.yaml"),
            include_str!("../../examples/production.yaml"),
        ] {
            let spec = crate::spec::parse("every-kind.yaml", text.as_bytes()).unwrap();
            let owner = Owner { key: Key::of(&spec), uid: Uid("0".into()), place: String::new() };
            let (choices, inventory) = (&Choices::default(), &Default::default());
            let graph = graph(&Inputs {
                spec: &spec,
                choices,
                inventory,
                owner,
                team: None,
                names: Default::default(),
            });
            desired.extend(graph.iter().cloned());
        }
        // No spec asks for these: a removal finds them.
        let found = ["disk", "filestore-instance", "orphans"];
        for kind in handlers().map(|handler| handler.kind).filter(|kind| !found.contains(kind)) {
            assert!(desired.iter().any(|desired| desired.locator.kind == kind), "no {kind}");
        }
        for kind in ObjectKind::iter().map(|kind| kind.to_string()) {
            assert!(desired.iter().any(|desired| desired.locator.at["kind"] == kind), "no {kind}");
        }
    }
}
