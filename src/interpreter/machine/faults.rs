//! Going on after a fault, so that one run lists them all. Such a run's outputs mean nothing.
//!
//! A race is noted, and the access is made. Any other fault ends its work-item, or its group where items meet.

use super::{Halt, Machine, Result};
use crate::interpreter::finding::Finding;

/// More would tell a reader nothing new.
const MAX_FAULTS: usize = 32;

impl Machine<'_> {
    /// Takes a fault out of `result`, if this run goes past faults. Says whether there was none.
    pub(super) fn go_past(&mut self, result: Result<()>) -> Result<bool> {
        let Err(halt) = result else { return Ok(true) };
        match *halt {
            Halt::Found(fault) if self.plan.lists_faults && !fault.kind.is_gap() && self.faults.len() < MAX_FAULTS => {
                if !self.faults.iter().any(|known| known.is_same_fault(&fault)) {
                    self.faults.push(fault);
                }
                Ok(false)
            }
            _ => Err(halt),
        }
    }
}

impl Finding {
    /// A race is the same one whichever of its two accesses came second.
    pub(in crate::interpreter) fn is_same_fault(&self, other: &Finding) -> bool {
        let related = |finding: &Finding| finding.related.as_ref().map(|(site, _)| *site);
        self.kind == other.kind
            && (self.site == other.site || (self.site, related(self)) == (related(other), other.site))
    }
}
