//! What `remit doctor` has found.

use std::fmt;

use crate::{Common, Unfit};

#[derive(Debug)]
pub struct Checkup(Vec<(Grade, String)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Grade {
    Ok,
    Warn,
    Fail,
}

impl Checkup {
    pub fn of(common: &Common) -> Self {
        let mut checkup = Self(Vec::new());
        let advice = "REMIT_DEVELOPMENT is set, so development keys are taken. Remove it in production";
        checkup.advise("Development keys are refused", common.development.then_some(advice));
        checkup
    }

    /// For a check that others build on.
    pub fn pass<T>(&mut self, good: &str, outcome: Result<T, Unfit>) -> Option<T> {
        self.require(good, outcome.as_ref().err());
        outcome.ok()
    }

    /// Remit does not work, or does not keep its promise, with this `fault`.
    pub fn require(&mut self, good: &str, fault: Option<impl fmt::Display>) {
        self.0.push(fault.map_or((Grade::Ok, good.into()), |fault| (Grade::Fail, fault.to_string())));
    }

    pub fn advise(&mut self, good: &str, advice: Option<impl fmt::Display>) {
        self.0.push(advice.map_or((Grade::Ok, good.into()), |advice| (Grade::Warn, advice.to_string())));
    }

    pub fn has_failed(&self) -> bool {
        self.0.iter().any(|(grade, _)| *grade == Grade::Fail)
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(grade, text)| match grade {
            Grade::Ok => writeln!(f, "ok    {text}"),
            Grade::Warn => writeln!(f, "warn  {text}"),
            Grade::Fail => writeln!(f, "FAIL  {text}"),
        })
    }
}
