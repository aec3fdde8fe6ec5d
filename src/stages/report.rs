//! What the checks have found so far.

use std::collections::{BTreeMap, BTreeSet};

use crate::cloud::{Fault, FaultClass};
use crate::record::{Check, CheckResult, Choices, Failure, Record, ResourceId};

#[derive(Debug, Default)]
pub struct Report {
    pub choices: Choices,
    pub problems: Vec<Failure>,
    pub warnings: Vec<String>,
    /// What follows from the spec and cannot be read in it, for a plan to show.
    pub notes: Vec<String>,
    /// Only the checks that apply to this revision.
    pub results: BTreeMap<Check, CheckResult>,
    /// Reads that a deploy cannot do without, and that failed.
    pub unchecked: Vec<(ResourceId, Fault)>,
    /// Why checks could not be made. That is never a pass, and never stops a deploy.
    pub undecided: Vec<Fault>,
    waived: BTreeSet<Check>,
}

impl Report {
    pub fn of(record: &Record) -> Self {
        let waived = record.consent().map(|consent| consent.waive.clone()).unwrap_or_default();
        Self { choices: record.choices.clone(), waived, ..Self::default() }
    }

    /// For a check that runs beside others. It has the choices so far, and no findings.
    pub fn fork(&self) -> Self {
        Self { choices: self.choices.clone(), waived: self.waived.clone(), ..Self::default() }
    }

    /// Takes a fork's findings, and gives back its choices.
    pub fn absorb(&mut self, mut fork: Self) -> Choices {
        fork.problems.retain(|problem| !self.problems.contains(problem));
        fork.warnings.retain(|warning| !self.warnings.contains(warning));
        self.problems.extend(fork.problems);
        self.warnings.extend(fork.warnings);
        self.notes.extend(fork.notes);
        self.unchecked.extend(fork.unchecked);
        self.undecided.extend(fork.undecided);
        fork.results.into_iter().for_each(|(check, result)| self.note(check, result));
        fork.choices
    }

    pub fn is_waived(&self, check: Check) -> bool {
        self.waived.contains(&check)
    }

    /// The worst result stands.
    pub fn note(&mut self, check: Check, result: CheckResult) {
        let worst = self.results.entry(check).or_insert(result);
        *worst = result.max(*worst);
    }

    pub fn pass(&mut self, check: Check) {
        self.note(check, CheckResult::Passed);
    }

    pub fn warn(&mut self, check: Check, warning: String) {
        self.note(check, CheckResult::Warned);
        self.warnings.push(warning);
    }

    pub fn refuse(&mut self, check: Check, problem: Failure) {
        if self.is_waived(check) {
            self.note(check, CheckResult::Waived);
            let warning = format!("waived: {}", problem.in_brief());
            return self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
        }
        self.note(check, CheckResult::Failed);
        let problem = Failure { check: Some(check), ..problem };
        self.problems.extend((!self.problems.contains(&problem)).then_some(problem));
    }

    pub fn cannot_check(&mut self, check: Check, what: &str, why: &str) {
        self.note(check, CheckResult::Unchecked);
        let warning = format!("could not check {what}: {why}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The value of a read that only this check needs.
    pub fn read<T>(&mut self, check: Check, what: &str, read: Result<T, Fault>) -> Option<T> {
        self.pass(check);
        let unread = |fault: Fault| {
            self.cannot_check(check, what, &fault.reason);
            self.undecided.push(fault);
        };
        read.map_err(unread).ok()
    }

    /// Like `settle`, for a read that this check needs too.
    pub fn settle_for<T>(
        &mut self,
        check: Check,
        about: &ResourceId,
        read: Result<T, Fault>,
    ) -> Option<T> {
        self.note(check, if read.is_ok() { CheckResult::Passed } else { CheckResult::Unchecked });
        self.settle(about, read)
    }

    /// The value of a read that the deploy needs, with its fault noted otherwise.
    pub fn settle<T>(&mut self, about: &ResourceId, read: Result<T, Fault>) -> Option<T> {
        match read {
            Ok(value) => return Some(value),
            Err(fault) if fault.class == FaultClass::Invalid => {
                self.problems.push(Failure::new(about, &fault.reason, fault.remedy()));
            }
            Err(fault) => self.unchecked.push((about.clone(), fault)),
        }
        None
    }
}
