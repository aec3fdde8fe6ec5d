//! The most that an operator lets a project's deployments cost together, for an hour.

use std::collections::BTreeMap;

use crate::settings::{Environment, SettingError};
use crate::spec::ProjectId;

pub const CEILINGS: &str = "KEELWAY_MAX_HOURLY";
const ANY_OTHER: &str = "*";

#[derive(Debug)]
pub struct Ceilings(BTreeMap<String, f64>);

impl Ceilings {
    pub fn read(env: &Environment) -> Result<Self, SettingError> {
        let mut ceilings = BTreeMap::new();
        for entry in env.list(CEILINGS) {
            let read = entry.split_once('=').and_then(|(project, amount)| {
                let (project, amount) = (project.trim(), amount.trim().parse::<f64>().ok()?);
                let is_project = project == ANY_OTHER || project.parse::<ProjectId>().is_ok();
                (is_project && amount.is_finite() && amount >= 0.0).then_some((project, amount))
            });
            match read {
                Some((project, amount)) if !ceilings.contains_key(project) => {
                    ceilings.insert(project.to_owned(), amount);
                }
                _ => {
                    return Err(SettingError {
                        variable: CEILINGS.to_owned(),
                        problem: format!("has {entry:?}, which is not another project's ceiling"),
                        remedy: "write it like acme-ml=1500,*=200, with each project once"
                            .to_owned(),
                    });
                }
            }
        }
        Ok(Self(ceilings))
    }

    pub fn of(&self, project: &str) -> Option<f64> {
        self.0.get(project).or(self.0.get(ANY_OTHER)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Ceilings, SettingError> {
        Ceilings::read(&BTreeMap::from([(CEILINGS.to_owned(), text.to_owned())]).into())
    }

    #[test]
    fn a_project_has_its_own_ceiling_or_that_of_the_rest() {
        let ceilings = read("acme-ml = 12.5, *=200").unwrap();
        assert_eq!([ceilings.of("acme-ml"), ceilings.of("other")], [Some(12.5), Some(200.0)]);
        assert_eq!(read("acme-ml=1").unwrap().of("other"), None);
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["400", "acme-ml=1,500", "acme-ml=$4", "acme-ml=NaN", "*=1,*=2", "Acme=1"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
