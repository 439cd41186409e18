//! The search: which edits to try, several at a time, until none makes the case smaller.
//!
//! It knows no pass by name. A *case* here is anything that is [`Reducible`], and its *tokens* are its length.

mod confirm;
mod judge;
mod lookahead;
mod proposals;
mod schedule;
mod search;
mod subject;
mod subset;
mod trial;

#[cfg(test)]
mod tests;

pub(crate) use judge::{BaselineWarning, Confirmed, Decision, Judge, Ruling};
pub(crate) use search::{PassCosts, Stopped, Watcher, reduce};
pub(crate) use subject::{Reducible, Rewrite};
pub(crate) use subset::fewest;
