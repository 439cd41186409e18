//! Many kernels: finds the failing ones, groups them, and reduces one of each group.
//!
//! What is learnt of each kernel is kept in a file of its own. So a run resumes, and shards can share a folder.

mod folder;
mod index;
mod kernels;
mod public;
mod record;
mod run;
mod store;

#[cfg(test)]
mod tests;

pub(crate) use folder::TriageFolder;
pub(crate) use index::{BatchResult, Index};
pub(crate) use kernels::{Shard, find_kernels};
pub(crate) use record::{KernelRecord, Reduced, TriageVerdict};
pub(crate) use run::{Batch, Triaged, triage};
