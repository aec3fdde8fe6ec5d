//! Strings with a shape. Holding one of these means that its rule was checked.

use std::borrow::Cow;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::LazyLock;

use kube_quantity::ParsedQuantity;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

macro_rules! patterned {
    ($name:ident, $pattern:literal, $rule:literal, $types:tt, $example:literal) => {
        #[doc = $rule]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(derive_more::Display)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
                if SHAPE.as_ref().is_some_and(|shape| shape.is_match(&text)) {
                    Ok(Self(text))
                } else {
                    Err(format!("{text:?} is not {}", $rule))
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "type": $types,
                    "pattern": $pattern,
                    "description": $rule,
                    "examples": [$example],
                })
            }
        }
    };
}

patterned!(
    Name,
    "^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$",
    "a name of up to 40 lower-case letters, digits and hyphens that starts with a letter and does not end in a hyphen",
    "string",
    "research"
);
patterned!(
    ProjectId,
    "^[a-z][-a-z0-9]{4,28}[a-z0-9]$",
    "a project id of 6 to 30 lower-case letters, digits and hyphens",
    "string",
    "acme-ml"
);
patterned!(
    Location,
    "^[a-z]+-[a-z]+[0-9]+(-[a-z])?$",
    "a region such as us-central1 or a zone such as us-central1-a",
    "string",
    "us-central1"
);
patterned!(
    Zone,
    "^[a-z]+-[a-z]+[0-9]+-[a-z]$",
    "a zone such as us-central1-a",
    "string",
    "us-central1-a"
);
patterned!(
    Quantity,
    "^[0-9]{1,12}(\\.[0-9]{1,3})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$",
    "a quantity such as 4, 500m, 16Gi or 1Ti (a number with an optional unit: m, k, M, G, T, Ki, Mi, Gi or Ti)",
    ["string", "number"],
    "1Ti"
);

patterned!(
    Span,
    "^(0|[1-9][0-9]{0,3})(s|m|h|d)$",
    "a duration such as 90s, 20m, 1h or 7d (up to four digits and one unit)",
    "string",
    "20m"
);

patterned!(
    Day,
    "^2[0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$",
    "a date such as 2027-02-01",
    "string",
    "2027-02-01"
);

patterned!(
    KeyName,
    "^projects/[a-z][-a-z0-9]{4,28}[a-z0-9]/locations/[-a-z0-9]{1,40}/keyRings/[-_A-Za-z0-9]{1,63}/cryptoKeys/[-_A-Za-z0-9]{1,63}$",
    "a key's full name, with no version: projects/PROJECT/locations/REGION/keyRings/RING/cryptoKeys/KEY",
    "string",
    "projects/acme-keys/locations/us-central1/keyRings/ml/cryptoKeys/platform"
);

patterned!(
    Mirror,
    "^[a-z0-9][-.a-z0-9]{0,200}\\.[a-z]{2,20}(:[0-9]{1,5})?(/[a-z0-9][-_.a-z0-9]{0,62}){0,8}/?$",
    "a registry's host and path, with no scheme, such as us-docker.pkg.dev/acme-ml/mirror",
    "string",
    "us-docker.pkg.dev/acme-ml/mirror"
);

impl Day {
    /// None for one that its month does not have.
    pub fn date(&self) -> Option<chrono::NaiveDate> {
        self.parse().ok()
    }
}

impl KeyName {
    fn part(&self, index: usize) -> &str {
        self.split('/').nth(index).unwrap_or_default()
    }

    pub fn project(&self) -> &str {
        self.part(1)
    }

    pub fn location(&self) -> &str {
        self.part(3)
    }
}

impl Mirror {
    /// Where it has `image`: under the whole name, so that no two registries' images collide.
    pub fn of(&self, image: &str) -> String {
        let host = match image.split_once('/') {
            Some((first, _)) if first.contains(['.', ':']) => "",
            Some(_) => "docker.io/",
            None => "docker.io/library/",
        };
        format!("{}/{host}{image}", self.trim_end_matches('/'))
    }
}

/// One of Keelway's own images, as it is pulled.
pub fn mirrored(mirror: Option<&Mirror>, image: &str) -> String {
    mirror.map_or_else(|| image.to_owned(), |mirror| mirror.of(image))
}

impl Span {
    pub fn duration(&self) -> std::time::Duration {
        humantime::parse_duration(self).unwrap_or_default()
    }
}

impl Location {
    pub fn zone(&self) -> Option<Zone> {
        self.parse().ok()
    }

    pub fn region(&self) -> &str {
        region_of(self)
    }
}

impl Zone {
    pub fn region(&self) -> &str {
        region_of(self)
    }
}

pub fn region_of(location: &str) -> &str {
    match location.rsplit_once('-') {
        Some((region, letter)) if letter.len() == 1 => region,
        _ => location,
    }
}

impl Quantity {
    /// The amount in base units: bytes, cores or devices.
    pub fn value(&self) -> f64 {
        quantity_value(self).unwrap_or_default()
    }
}

/// Reads any Kubernetes quantity, including spellings that a spec does not allow.
pub fn quantity_value(text: &str) -> Option<f64> {
    ParsedQuantity::try_from(text).ok()?.to_bytes_f64()
}
