//! The digest that a bundle must have, and who says so.
//! It covers the file alone: nodes pull most images by tag, so only an edited file can pin those.

use std::collections::BTreeMap;

use crate::ids::sha256;
use crate::settings::{Environment, SettingError};

pub const PINS: &str = "KEELWAY_BUNDLE_DIGESTS";

/// SHA-256 of each default release, as its publisher serves it. Add one only from the published
/// bytes or their checksum: a wrong one fails every deployment.
const PUBLISHED: [(&str, &str); 7] = [
    // A build from each tag gives the checksum that unrelated projects pin for the release asset.
    ("kueue-v0.19.2.yaml", "88881eb50734eb920b67486ebc2aa978ed325e1b12d99b22fc51a6d7e9e4d370"),
    ("jobset-v0.12.0.yaml", "a41aaf12dd0b7b0a3d626b8d6107f32c3dc889d7e7830adc46b8cdb77a8963bb"),
    // The files in Google's repository, at the commit that `plugin` names.
    (
        "nccl-tcpx-installer.yaml",
        "8bbaeb56fccc3e42abcb09a3e56086ff813ed57721dd4c09aa7ac9894922d7b5",
    ),
    (
        "nccl-tcpxo-installer.yaml",
        "c5eee59c22b48e01cddabd7d2a51a4903baeb4cf93e6949bc72aa2135771653e",
    ),
    (
        "nccl-rdma-installer.yaml",
        "0c60c38129ff19bbe471252ab07dcda353192ff1bdbeb51c2138d3405de9db5a",
    ),
    (
        "nccl-rdma-installer-a4x.yaml",
        "dbe0273974a1b2022b191758982ebb8914b9ed20ea1b7ab88ed0f1c08027f052",
    ),
    (
        "nri-device-injector.yaml",
        "44b410770b9528737172b61f5ad64f0c53e469e5066ac471863caa0ef2965d18",
    ),
];

/// `sha256:HEX`.
pub fn of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(sha256(bytes)))
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    Pinned,
    Published,
    FirstUsed,
}

pub struct Expected {
    pub digest: String,
    pub source: Source,
}

/// The operator's pins, by file name.
pub struct Digests(BTreeMap<String, String>);

impl Digests {
    pub fn read(env: &Environment) -> Result<Self, SettingError> {
        let is_sum = |sum: &str| hex::decode(sum).is_ok_and(|bytes| bytes.len() == 32);
        let pin = |item: &str| match item.split_once('=') {
            Some((file, digest)) if digest.strip_prefix("sha256:").is_some_and(is_sum) => {
                Ok((file.to_owned(), digest.to_lowercase()))
            }
            _ => Err(SettingError {
                variable: PINS.to_owned(),
                problem: format!("holds {item:?}"),
                remedy: "write each pin like kueue-v0.19.2.yaml=sha256:HEX, with 64 hex digits"
                    .to_owned(),
            }),
        };
        env.list(PINS).map(pin).collect::<Result<_, _>>().map(Self)
    }

    /// A pin overrides the published digest, so that a mirror can serve an edited file.
    pub fn expected(&self, file: &str) -> Option<Expected> {
        if let Some(pin) = self.0.get(file) {
            return Some(Expected { digest: pin.clone(), source: Source::Pinned });
        }
        let (_, sum) = PUBLISHED.iter().find(|(published, _)| *published == file)?;
        Some(Expected { digest: format!("sha256:{sum}"), source: Source::Published })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::IntoEnumIterator;

    use super::*;
    use crate::resources::kubernetes::jobset::{self, JobSet};
    use crate::resources::kubernetes::kueue_operator::Kueue;
    use crate::resources::kubernetes::plugin::PluginName;

    #[test]
    fn the_published_digests_are_those_of_the_default_releases() {
        let kueue = Kueue::bundle(&crate::spec::Kueue::default().version);
        let operators = [kueue, JobSet::bundle(jobset::VERSION)];
        let releases = PluginName::iter().map(PluginName::release).chain(operators);
        let defaults: BTreeSet<String> = releases.map(|release| release.file).collect();
        assert_eq!(defaults, PUBLISHED.map(|(file, _)| file.to_owned()).into());
    }
}
