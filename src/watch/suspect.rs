//! A step that deserves a closer look.

use std::path::PathBuf;

use crate::capture::StepPosition;

/// A step that is kept for `triage`.
pub(super) struct Suspect {
    /// `None` for a build.
    pub position: Option<StepPosition>,
    /// `None` if it could not be saved.
    pub path: Option<PathBuf>,
    pub sign: Sign,
    /// How many later launches of its kernel showed the same.
    pub repeats: u64,
}

#[derive(Clone, PartialEq)]
pub(super) enum Sign {
    /// With the signature.
    Failure(String),
    Crash,
    Hang,
    /// The application was waiting for it when a signal came.
    Unfinished,
    Fault {
        diagnostic: String,
        /// Whether the size or the flags of a buffer may be the cause.
        may_be_host_s: bool,
    },
    /// With the values.
    OnlyInApplication(Vec<String>),
    /// Nothing that is worth a word, unless `triage` finds more.
    Unbounded,
}

impl Sign {
    /// What can be said before it has been examined.
    pub(super) fn news(&self) -> Option<&str> {
        Some(match self {
            Sign::Failure(what) => what,
            Sign::Crash => "the application ended in it",
            Sign::Hang => "the application waited long for it",
            Sign::Unfinished => "the application was stopped while it waited for it",
            Sign::Fault { may_be_host_s: false, .. } => "the kernel itself is at fault",
            Sign::Fault { .. } => "the kernel is at fault, or the host code that gave it this argument",
            Sign::OnlyInApplication(_) => "the application got wrong values, but a replay is right",
            Sign::Unbounded => return None,
        })
    }
}
