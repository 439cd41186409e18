//! A mistake in the host's calls.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::CallId;

/// Of each kind. More would tell a reader nothing new.
const MAX_FINDINGS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HostFindingKind {
    UseAfterRelease,
    ExtraRelease,
    ReleaseWhileWaiting,
    OtherContext,
    OtherPlatform,
    CommandRace,
    UsedWhileMapped,
    WriteThroughReadMap,
    HostMemoryInUse,
    HostPointer,
    UnsetData,
    ArgumentSize,
    SharedKernel,
    IgnoredError,
    FailedCall,
    EndlessWait,
    BlockingInCallback,
    ExitInFlight,
    /// A gap.
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HostFinding {
    pub kind: HostFindingKind,
    pub message: String,
    /// The one at fault comes first. Each has its label.
    pub calls: Vec<(CallId, String)>,
    /// The error of the first call.
    pub status: Option<i32>,
}

impl HostFinding {
    pub fn new(kind: HostFindingKind, message: impl Into<String>, call: CallId) -> HostFinding {
        HostFinding { kind, message: message.into(), calls: vec![(call, String::new())], status: None }
    }

    pub fn with(mut self, call: CallId, label: impl Into<String>) -> HostFinding {
        self.calls.push((call, label.into()));
        self
    }

    pub fn failed(self, status: i32) -> HostFinding {
        HostFinding { status: Some(status), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Notice {
    Found(HostFinding),
    /// The application has made up for this failed call after all.
    Withdrawn(CallId),
}

/// A mistake in a loop is told once.
#[derive(Default)]
pub(super) struct Findings {
    untold: Vec<Notice>,
    /// By kind, and the site of the call at fault.
    known: FxHashSet<(HostFindingKind, u32)>,
}

impl Findings {
    /// Says whether it is new.
    pub fn add(&mut self, finding: HostFinding) -> bool {
        let key = (finding.kind, finding.calls[0].0.site);
        let is_new = !self.known.contains(&key)
            && self.known.iter().filter(|(kind, _)| *kind == finding.kind).count() < MAX_FINDINGS;
        if is_new {
            self.known.insert(key);
            self.untold.push(Notice::Found(finding));
        }
        is_new
    }

    pub fn withdraw(&mut self, failed: CallId) {
        self.known.remove(&(HostFindingKind::IgnoredError, failed.site));
        self.untold.push(Notice::Withdrawn(failed));
    }

    pub fn take(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.untold)
    }
}
