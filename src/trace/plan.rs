//! A trace with what each call must give, and the ways in which a replay can go otherwise.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Data, Id, TraceCall};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub calls: Vec<PlannedCall>,
    /// Each call is in one of these.
    pub steps: Vec<Step>,
    /// Of the loop.
    pub turns: u32,
    /// How many callbacks must have come by the end.
    pub callbacks: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    Call(Id),
    Loop(Vec<Step>),
    /// They start together, and the next step comes when all have ended.
    Threads(Vec<Vec<Step>>),
    /// This call sets a callback, which makes those.
    SetCallback(Id, Vec<Id>),
    /// Until the callback that this call has set has returned.
    AwaitCallback(Id),
}

impl Step {
    /// It, and all the steps in it.
    pub fn nested(&self) -> Vec<&Step> {
        let inner = match self {
            Step::Loop(body) => std::slice::from_ref(body),
            Step::Threads(threads) => threads,
            _ => &[],
        };
        [self].into_iter().chain(inner.iter().flatten().flat_map(Step::nested)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedCall {
    pub call: TraceCall,
    /// `None` if it may give any.
    pub status: Option<i32>,
    /// For after it has returned.
    pub checks: Vec<Check>,
}

/// Some bytes that the host must find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// A pointer, or the call whose output this is.
    pub base: Id,
    pub offset: usize,
    pub expected: Data,
}

/// Each names a call by its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Deviation {
    Status {
        call: Id,
        got: i32,
        expected: i32,
    },
    /// It is found after that call, and is at most a word long.
    Data {
        call: Id,
        check: Check,
        got: Vec<u8>,
    },
    Hang {
        call: Id,
    },
    /// So many came.
    Callbacks(u32),
}

/// How long one call may take before that is a hang.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Patience {
    /// While the process uses next to no processor time.
    pub asleep: Duration,
    pub busy: Duration,
}

impl Plan {
    pub fn length(&self) -> usize {
        self.calls.iter().filter(|planned| planned.call.function.is_in_opencl()).count()
    }

    pub fn call(&self, id: Id) -> Option<&TraceCall> {
        self.calls.iter().map(|planned| &planned.call).find(|call| call.id == id)
    }

    pub fn builds(&self) -> bool {
        self.calls.iter().any(|planned| planned.call.builds())
    }

    pub fn has(&self, function: &str) -> bool {
        self.calls.iter().any(|planned| planned.call.name() == function)
    }

    pub fn by_id(&self) -> HashMap<Id, &PlannedCall> {
        self.calls.iter().map(|planned| (planned.call.id, planned)).collect()
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::nested)
    }

    pub fn has_threads(&self) -> bool {
        self.all_steps().any(|step| matches!(step, Step::Threads(_)))
    }

    pub fn calls_in_callbacks(&self) -> bool {
        self.all_steps().any(|step| matches!(step, Step::SetCallback(..)))
    }
}
