//! How a pool's nodes are bought.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::ProjectId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Capacity {
    OnDemand,
    Spot,
    /// The autoscaler waits its turn for each node.
    FlexStart,
    /// All nodes of a job start together, once its ProvisioningRequest has waited its turn.
    Queued,
    #[serde(untagged)]
    Reserved(Reservation),
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reservation {
    #[serde(rename = "reservation")]
    pub name: String,
    /// The owner of a shared one.
    pub project: Option<ProjectId>,
    pub block: Option<String>,
    /// One of that block's.
    #[serde(default, rename = "subBlock")]
    pub sub_block: Option<String>,
}

impl Reservation {
    /// As a pool's reservation affinity names it.
    pub fn reference(&self) -> String {
        let owner = self.project.as_ref().map(|owner| format!("projects/{owner}/reservations/"));
        owner.unwrap_or_default() + &self.path()
    }

    /// Its name, with any block and sub-block.
    pub fn path(&self) -> String {
        let block = self.block.iter().map(|name| format!("/reservationBlocks/{name}"));
        let sub_block = self.sub_block.iter().map(|name| format!("/reservationSubBlocks/{name}"));
        self.name.clone() + &block.chain(sub_block).collect::<String>()
    }

    /// What a `reference` says, as gcloud takes it.
    pub(super) fn from_reference(reference: &str) -> Option<Self> {
        let parts: Vec<&str> = reference.split('/').collect();
        let (project, path) = match &parts[..] {
            ["projects", owner, "reservations", path @ ..] => (Some(owner.parse().ok()?), path),
            path => (None, path),
        };
        let (name, block, sub_block) = match *path {
            [name] => (name, None, None),
            [name, "reservationBlocks", block] => (name, Some(block), None),
            [name, "reservationBlocks", block, "reservationSubBlocks", sub_block] => {
                (name, Some(block), Some(sub_block))
            }
            _ => return None,
        };
        let (block, sub_block) = (block.map(str::to_owned), sub_block.map(str::to_owned));
        Some(Self { name: name.to_owned(), project, block, sub_block })
    }
}

impl Capacity {
    /// Such a pool starts with no nodes, and gets them when Google has them.
    pub fn waits(&self) -> bool {
        matches!(self, Self::FlexStart | Self::Queued)
    }

    /// With each part of a reservation's path in its own field, so that one has one spelling.
    pub(super) fn expanded(&self, own_project: &ProjectId) -> Self {
        let Some(given) = self.reservation().cloned() else { return self.clone() };
        let Some(named) = Reservation::from_reference(&given.name) else { return self.clone() };
        Self::Reserved(Reservation {
            name: named.name,
            project: named.project.or(given.project).filter(|owner| owner != own_project),
            block: named.block.or(given.block),
            sub_block: named.sub_block.or(given.sub_block),
        })
    }

    /// Google takes such nodes away, at any time or after their run.
    pub fn is_interruptible(&self) -> bool {
        *self == Self::Spot || self.waits()
    }

    pub fn reservation(&self) -> Option<&Reservation> {
        match self {
            Self::Reserved(reservation) => Some(reservation),
            _ => None,
        }
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnDemand => f.write_str("on-demand"),
            Self::Spot => f.write_str("spot"),
            Self::FlexStart => f.write_str("flex-start"),
            Self::Queued => f.write_str("queued"),
            Self::Reserved(reservation) => write!(f, "reservation {}", reservation.reference()),
        }
    }
}

// Not derived, because the reader needs one form for the words and one for the mapping.
impl JsonSchema for Capacity {
    fn schema_name() -> Cow<'static, str> {
        "Capacity".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "\
                How a pool's nodes are obtained: `on-demand`, `spot`, `flex-start`, `queued` or \
                `{reservation: NAME}`. A reservation fixes the pool's zone. For a shared one, \
                add its owner as `project`.\n\n\
                With `flex-start`, each node waits until Google has it. With `queued`, all \
                nodes of a job start together, through Kueue. Both autoscale from zero and can \
                only come last in the list. As a fallback, they scale from zero to the pool's \
                size. `queued` takes no `placement` and no Ray workers, and `flex-start` takes \
                `placement` only on A3 Ultra and A4.\n\n\
                Google sells A4X only through a reservation, A4 and A3 Ultra also as Spot or \
                flex-start, and `a3-highgpu-1g`, `-2g` and `-4g` only as Spot or flex-start. \
                Another choice gets only a warning, since `on-demand` also draws on \
                reservations that are open to any matching machine.",
            "examples": ["on-demand"],
            "anyOf": [
                {"type": "string", "enum": ["on-demand", "spot", "flex-start", "queued"]},
                {
                    "type": "object",
                    "required": ["reservation"],
                    "additionalProperties": false,
                    "properties": {
                        "reservation": {
                            "type": "string",
                            "description": "\
                                The reservation's name, or its path as gcloud takes it: \
                                `[projects/OWNER/reservations/]NAME[/reservationBlocks/BLOCK\
                                [/reservationSubBlocks/SUB_BLOCK]]`.",
                            "examples": ["h100-block"],
                        },
                        "project": generator.subschema_for::<ProjectId>(),
                        "block": {
                            "type": "string",
                            "description": "\
                                Use only this block of the reservation. Keelway checks that it \
                                exists and, except for TPUs, that it has the machines free. \
                                Changing it replaces the pool.",
                        },
                        "subBlock": {
                            "type": "string",
                            "description": "Use only this sub-block of `block`.",
                        },
                    },
                },
            ],
        })
    }
}
