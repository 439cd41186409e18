//! A finding of `lint`, whether it is of a kernel's file or of an application.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::host::AppFinding;

/// From the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Gap,
    /// A fault that a guessed launch may be the cause of.
    FaultUnderGuess,
    Fault,
    BadInput,
}

#[derive(Clone)]
pub(crate) struct LintFinding {
    pub severity: Severity,
    pub text: String,
    pub json: Value,
    /// The file that was linted. An application's findings have none.
    pub file: Option<PathBuf>,
    /// What it is about, in words that stay the same when lines move. Empty if it has no place.
    pub code: String,
}

impl LintFinding {
    /// For a file or a kernel that the interpreter never got.
    pub(super) fn of_file(file: PathBuf, severity: Severity, message: &str) -> LintFinding {
        let (kind, level) = if severity == Severity::Gap { ("unsupported", "gap") } else { ("invalid", "error") };
        let json = json!({ "message": message, "file": file.to_string_lossy(), "kind": kind, "work_item": null, "related": null, "calls": [], "rule": null });
        LintFinding { severity, text: format!("{level}: {message}"), json, file: Some(file), code: String::new() }
    }

    pub fn field(&self, name: &str) -> &str {
        self.json[name].as_str().unwrap_or_default()
    }
}

impl From<AppFinding> for LintFinding {
    fn from(AppFinding { at_fault, text, json, code }: AppFinding) -> LintFinding {
        LintFinding { severity: at_fault.map_or(Severity::Gap, |_| Severity::Fault), text, json, file: None, code }
    }
}
