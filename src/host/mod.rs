//! An application's own faults: those that the model finds in its calls, and those of its kernels.

mod budget;
mod diagnostic;
mod finding;
pub(crate) mod footprints;
mod inspector;
mod lint;
mod rules;

pub(crate) use budget::Budget;
pub(crate) use finding::{AppFinding, Party, findings_in};
pub(crate) use inspector::{Inspector, Purpose};
pub(crate) use lint::{LintRequest, LintedApplication, lint};
