//! `lint` for a whole project: every kernel of many files, a baseline of accepted findings, and SARIF.

mod baseline;
mod finding;
mod kernels;
mod sarif;

pub(crate) use baseline::{BaselineFile, Scope};
pub(crate) use finding::{LintFinding, Severity};
pub(crate) use kernels::{KernelLinter, LintedFiles, LintedKernel};
pub(crate) use sarif::SarifFile;
