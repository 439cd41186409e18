//! One budget for all of the processes that hold a driver.
//!
//! Such a process takes 170 to 300 MB, and a second or two to start. So an idle one is kept for as long as there is
//! room, and the one that was used longest ago makes way for a new one. A run never waits here: how many run at once
//! is the caller's choice.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::link::SupervisorLink;

struct ProcessBudget {
    /// `None` until a command says how many it needs.
    limit: Option<usize>,
    running: usize,
    /// The least recently used first.
    idle: Vec<Idle>,
}

struct Idle {
    pool: u64,
    link: SupervisorLink,
    /// A local supervisor with no child costs next to nothing. A remote one may hold a batch job.
    counts: bool,
}

fn budget() -> MutexGuard<'static, ProcessBudget> {
    static BUDGET: Mutex<ProcessBudget> = Mutex::new(ProcessBudget { limit: None, running: 0, idle: Vec::new() });
    BUDGET.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes room for this many more processes.
pub(crate) fn allow(processes: usize) {
    *budget().limit.get_or_insert(0) += processes;
}

/// Lowers the limit to this, for a device that has no room for more.
pub(crate) fn allow_at_most(processes: usize) {
    let limit = &mut budget().limit;
    *limit = Some(limit.map_or(processes, |limit| limit.min(processes)));
}

/// Of all pools, since several may share a device.
pub(super) fn idle_count() -> usize {
    budget().idle.iter().filter(|idle| idle.counts).count()
}

pub(super) fn dismiss_idle() {
    let idle = budget().idle.extract_if(.., |idle| idle.counts).collect();
    dismiss(idle);
}

/// Dropping a link waits for its process, so all are told first.
fn dismiss(mut workers: Vec<Idle>) {
    workers.iter_mut().for_each(|idle| idle.link.dismiss());
}

/// One pool's part of the budget. Its idle workers end with it.
pub(super) struct PoolShare {
    id: u64,
    is_remote: bool,
}

/// A run that counts against the budget until this is dropped.
pub(super) struct Lease(());

impl PoolShare {
    pub fn new(is_remote: bool) -> PoolShare {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        PoolShare { id: NEXT.fetch_add(1, Ordering::Relaxed), is_remote }
    }

    /// Begins a run, with the idle link that `rank` puts highest. It gives `None` to a link that will not do.
    pub fn lease<Rank: Ord>(&self, rank: impl Fn(&SupervisorLink) -> Option<Rank>) -> (Lease, Option<SupervisorLink>) {
        let mut budget = budget();
        let own = budget.idle.iter().enumerate().filter(|(_, idle)| idle.pool == self.id);
        let best = own.filter_map(|(index, idle)| Some((rank(&idle.link)?, index))).max();
        let link = best.map(|(_, index)| budget.idle.remove(index).link);
        budget.running += 1;
        let alive = budget.running + budget.idle.iter().filter(|idle| idle.counts).count();
        let excess = budget.limit.map_or(0, |limit| alive.saturating_sub(limit));
        let evicted = budget.idle.extract_if(.., |idle| idle.counts).take(excess).collect();
        drop(budget);
        dismiss(evicted);
        (Lease(()), link)
    }

    /// Ends a run, and keeps its link for another.
    pub fn give_back(&self, lease: Lease, link: SupervisorLink) {
        drop(lease);
        let counts = self.is_remote || !link.programs.is_empty();
        budget().idle.push(Idle { pool: self.id, link, counts });
    }
}

impl Drop for PoolShare {
    fn drop(&mut self) {
        let own = budget().idle.extract_if(.., |idle| idle.pool == self.id).collect();
        dismiss(own);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        budget().running -= 1;
    }
}
