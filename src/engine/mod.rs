//! The search: which edits to try, several at a time, until none makes the case smaller.
//!
//! It knows no pass by name, and sees a case only through its size, its digest and the edits that passes propose.

mod confirm;
mod judge;
mod lookahead;
mod proposals;
mod schedule;
mod search;
mod trial;

#[cfg(test)]
mod tests;

pub(crate) use judge::{BaselineWarning, Confirmed, Decision, Judge, Ruling};
pub(crate) use search::{PassCosts, Stopped, Watcher, reduce};
