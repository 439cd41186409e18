//! The search: which edits to try, several at a time, until none makes the case smaller.
//!
//! It knows no pass by name, and sees a case only through its size, its digest and the edits that passes propose.

mod check;
mod judge;
mod proposals;
mod schedule;
mod search;
mod trial;

#[cfg(test)]
mod tests;

pub(crate) use judge::{Confirmed, Decision, Judge, Ruling, Symptom};
pub(crate) use search::{Accounts, Stopped, Watcher, reduce};
