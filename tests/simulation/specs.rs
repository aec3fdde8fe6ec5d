//! The specs that a simulated deployment moves between, and every resource that they name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::record::{
    CapacityChoice, Choices, Consent, Key, Locator, Machine, RequestBody, ResourceId, Source, Uid,
};
use crate::resources::{Desired, Owner};
use crate::spec::{Capacity, Spec};
use crate::stages::{Inputs, graph};

/// Someone else's. The specs borrow the first, and `Variant::Clashing` wants the second's name.
pub const FOREIGN_BUCKETS: [&str; 2] = ["acme-ml-lent", "acme-ml-taken"];

pub const STOCKED_OUT: &str = "us-central1-a";

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub enum Variant {
    Whole,
    Resized,
    MorePools,
    /// It replaces a pool and Ray, and drops Kueue.
    OtherGpus,
    Bare,
    Clashing,
    /// With a key, Lustre, slices and a manifest.
    Production,
}

impl Variant {
    pub const USUAL: &[Self] =
        &[Self::Whole, Self::Resized, Self::MorePools, Self::OtherGpus, Self::Bare, Self::Clashing];

    fn edit(self, spec: &mut Value) {
        let [pools, buckets] = ["/nodePools", "/storage/buckets"];
        match self {
            Self::Whole => {}
            Self::Resized => {
                spec["nodePools"][1]["nodes"]["max"] = json!(3);
                spec["labels"] = json!({"team": "vision"});
            }
            Self::MorePools => {
                push(spec, pools, json!({"name": "extra", "machineType": "g2-standard-8"}));
                spec.as_object_mut().unwrap().remove("tensorboard");
            }
            Self::OtherGpus => {
                spec["nodePools"][1]["machineType"] = json!("g2-standard-48");
                spec.as_object_mut().unwrap().remove("kueue");
            }
            Self::Bare => {
                spec["nodePools"].as_array_mut().unwrap().pop();
                (spec["ray"], spec["storage"]["volumes"]) = (json!([]), json!([]));
            }
            Self::Production => {
                spec["encryption"] = json!({"key": "projects/acme-ml/locations/us-central1/keyRings/a/cryptoKeys/b"});
                spec["storage"]["volumes"] =
                    json!([{"name": "fast", "tier": "lustre", "size": "9000Gi"}]);
                spec["manifests"] = json!([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "sim"}}]);
                push(
                    spec,
                    pools,
                    json!({"name": "tpu", "machineType": "ct5lp-hightpu-4t", "topology": "2x4", "slices": 2}),
                );
            }
            Self::Clashing => push(spec, buckets, json!({"name": FOREIGN_BUCKETS[1]})),
        }
    }

    pub fn spec(self) -> &'static Spec {
        static SPECS: LazyLock<Vec<Spec>> = LazyLock::new(|| {
            let spec = |variant: Variant| {
                let mut spec = json!({
                    "name": "sim", "project": "acme-ml", "location": "us-central1",
                    "nodePools": [
                        {"name": "cpu", "machineType": "n2-standard-8"},
                        {"name": "l4", "machineType": "g2-standard-24", "nodes": {"min": 1, "max": 2}},
                    ],
                    "storage": {
                        "buckets": [{"name": "acme-ml-sim"}, {"name": FOREIGN_BUCKETS[0], "existing": true}],
                        "volumes": [{"name": "shared", "size": "1Ti"}],
                    },
                    "kueue": {},
                    "ray": [{"name": "main", "workers": [{"pool": "l4", "max": 1}]}],
                    "tensorboard": {},
                });
                variant.edit(&mut spec);
                crate::spec::parse("spec", spec.to_string().as_bytes()).unwrap()
            };
            <Variant as strum::IntoEnumIterator>::iter().map(spec).collect()
        });
        &SPECS[self as usize]
    }

    /// With consent to whatever it takes to get here from another variant.
    pub fn deploy(self) -> RequestBody {
        let ids = |text: &str| text.split(' ').map(|it| it.parse().unwrap()).collect();
        let consent = Consent {
            allow_replace: ids("pool/l4 ray/main"),
            allow_delete: ids(
                "pool/l4 pool/extra ray/main volume/shared volume/fast pool/tpu pool/tpu-1 peering/sim",
            ),
            ..Consent::default()
        };
        RequestBody::Deploy { spec: Box::new(self.spec().clone()), consent, expect_revision: None }
    }
}

fn push(spec: &mut Value, list: &str, item: Value) {
    spec.pointer_mut(list).unwrap().as_array_mut().unwrap().push(item);
}

/// The GPU pool's choices. Google has no machines in the first zone.
pub fn gpu_capacity(spec: &Spec) -> Option<CapacityChoice> {
    let pool = spec.node_pools.iter().find(|it| &*it.name == "l4")?;
    let source = |zone: &str| Source {
        capacity: Capacity::OnDemand,
        zones: vec![zone.parse().unwrap()],
        policy: None,
    };
    Some(CapacityChoice {
        machine_type: pool.machine_type.clone(),
        current: source(STOCKED_OUT),
        untried: vec![source("us-central1-b")],
        attempts: Vec::new(),
    })
}

pub fn key() -> Key {
    Key::of(Variant::Whole.spec())
}

pub fn destroy(delete_data: bool) -> RequestBody {
    RequestBody::Destroy {
        key: key(),
        delete_data,
        allow_delete: Default::default(),
        expect_uid: None,
        expect_revision: None,
    }
}

pub fn stranger() -> Owner {
    let key = Key { name: "stranger".parse().unwrap(), ..key() };
    Owner { key, uid: Uid("stranger".into()), place: "elsewhere".into() }
}

pub fn catalogue() -> &'static BTreeMap<ResourceId, Desired> {
    static ALL: LazyLock<BTreeMap<ResourceId, Desired>> = LazyLock::new(|| {
        // The real preflight looks up the machines and finds Kueue to be Keelway's own, which brings more objects.
        let own_kueue = Variant::Whole.spec().kueue.as_ref().map(|kueue| kueue.version.to_string());
        let pools = Variant::Whole.spec().node_pools.iter();
        let machine = Machine { cpus: 8, memory_mib: 32_768 };
        let machines = pools.map(|pool| (pool.machine_type.clone(), machine)).collect();
        let all = [Choices { own_kueue, machines, ..Choices::default() }, Choices::default()];
        let (variants, inventory) =
            (<Variant as strum::IntoEnumIterator>::iter().rev(), &Default::default());
        let cases = all.iter().flat_map(|choices| variants.clone().map(move |it| (choices, it)));
        let desired = cases.flat_map(|(choices, it)| {
            let inputs = Inputs::unrecorded(it.spec(), choices, inventory);
            Vec::from_iter(
                graph(&Inputs { owner: stranger(), ..inputs })
                    .iter()
                    .map(|desired| Desired::clone(desired)),
            )
        });
        desired.map(|it| (it.id.clone(), it)).collect()
    });
    &ALL
}

pub fn at(locator: &Locator) -> &'static Desired {
    catalogue().values().find(|it| it.locator == *locator).unwrap_or_else(|| panic!("{locator:?}"))
}

pub fn foreign() -> [ResourceId; 2] {
    FOREIGN_BUCKETS.map(|name| ResourceId::new("bucket", name))
}
