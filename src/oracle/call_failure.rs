//! How a replay of valid calls has failed.

use std::mem::discriminant;

use super::{Signature, Which};
use crate::trace::{Deviation, Id};
use crate::worker::{Fate, Outcome};

#[derive(Clone, Debug)]
pub(crate) enum CallFailure {
    /// With no call if the process was ending.
    Crash {
        signature: Signature,
        call: Option<Id>,
    },
    Deviation(Deviation),
}

impl CallFailure {
    pub fn of(outcome: &Outcome) -> Option<CallFailure> {
        match (&outcome.deviation, &outcome.fate) {
            (Some(deviation), _) => Some(CallFailure::Deviation(deviation.clone())),
            (None, Fate::Crashed { .. }) => {
                Some(CallFailure::Crash { signature: Signature::of(Which::Tested, outcome)?, call: outcome.last_call })
            }
            _ => None,
        }
    }

    /// As `oracle` in `result.json`.
    pub fn kind(&self) -> &'static str {
        match self {
            CallFailure::Crash { .. } => "crash",
            CallFailure::Deviation(Deviation::Hang { .. }) => "hang",
            CallFailure::Deviation(Deviation::Data { .. }) => "wrong-data",
            CallFailure::Deviation(Deviation::Status { .. }) => "error",
            CallFailure::Deviation(Deviation::Callbacks(_)) => "missing-callback",
        }
    }

    /// The one in or after which it showed.
    pub fn call(&self) -> Option<Id> {
        match *self {
            CallFailure::Crash { call, .. } => call,
            CallFailure::Deviation(
                Deviation::Hang { call } | Deviation::Data { call, .. } | Deviation::Status { call, .. },
            ) => Some(call).filter(|&call| call != 0),
            CallFailure::Deviation(Deviation::Callbacks(_)) => None,
        }
    }

    /// A runtime that has spoiled its own memory dies in another place each time, so any crash is like any other.
    pub fn is_like(&self, other: &CallFailure) -> bool {
        use CallFailure::{Crash, Deviation as Deviated};
        match (self, other) {
            (Deviated(own @ Deviation::Status { .. }), Deviated(other)) => own == other,
            (Deviated(own), Deviated(other)) => discriminant(own) == discriminant(other),
            (Crash { .. }, Crash { .. }) => true,
            _ => false,
        }
    }
}
