//! Sees whether the application touches memory that the model says is on loan.
//!
//! The layer waits for a sampled transfer, so the driver is done with the memory when the loan begins. Whatever
//! happens to it from then on is the application's doing. A digest shows a change, and a watchpoint shows a read.

use std::slice;

use xxhash_rust::xxh3::Xxh3;

use super::watchpoint::{Trigger, Watchpoint};
use super::wire::HostChecks;
use super::{Handle, follow, link, sites, system};
use crate::api::{Bytes, CallId, HostFinding, Loan, LoanKind, Misuse, Notice};

/// Every call looks at each of them.
const MAX_LOANS: usize = 16;
const MAX_WITHHELD_BYTES: usize = 64 << 20;
/// No small number, no address, and as a float nothing that a program would expect.
const POISON: u8 = 0xF7;

#[derive(Default)]
pub(super) struct Loans {
    open: Vec<OpenLoan>,
    misuses: Vec<SeenMisuse>,
}

struct OpenLoan {
    loan: Loan,
    digest: Option<u64>,
    /// The data of a read, in whose place there is poison.
    withheld: Option<Vec<u8>>,
    /// On the first byte, for the thread that has made the call.
    accesses: Option<Watchpoint>,
    /// The same for stores, where the application may rightly make those.
    stores: Option<Watchpoint>,
    thread: usize,
    /// While that thread is in the driver, its accesses are the driver's.
    depth_in_driver: u32,
}

pub(super) struct SeenMisuse {
    finding: HostFinding,
    /// The instructions that may have made the access.
    instructions: Vec<Handle>,
}

impl SeenMisuse {
    /// The C library's functions on strings read past their ends, so an access of theirs shows nothing.
    pub unsafe fn notice(self) -> Option<Notice> {
        if self.instructions.is_empty() {
            return Some(Notice::Found(self.finding));
        }
        let is_application = |&address: &Handle| {
            let is_in_libc =
                system::library_at(address).is_some_and(|name| name.contains("libc.so") || name.contains("/ld-"));
            !is_in_libc && !sites::is_plumbing(address)
        };
        let site = sites::of_instruction(self.instructions.into_iter().find(is_application)?);
        Some(Notice::Found(self.finding.with(CallId { number: 0, site }, "it is used here")))
    }
}

unsafe fn stretches(bytes: &Bytes) -> impl Iterator<Item = &[u8]> {
    bytes.iter().map(|range| slice::from_raw_parts(range.start as *const u8, range.len()))
}

pub(super) fn digest(bytes: &Bytes) -> Option<u64> {
    let mut hasher = Xxh3::new();
    if let Some((first, last)) = bytes.first().zip(bytes.last()) {
        system::is_mapped(&(first.start..last.end)).then_some(())?;
    }
    // SAFETY: the application has given these bytes to the driver, and they are still mapped.
    unsafe { stretches(bytes) }.for_each(|stretch| hasher.update(stretch));
    Some(hasher.digest())
}

impl Loans {
    pub unsafe fn add(&mut self, loan: Loan) {
        let Some(start) = loan.bytes.first().map(|range| range.start).filter(|_| self.open.len() < MAX_LOANS) else {
            return;
        };
        let is_withheld = loan.kind == LoanKind::Destination
            && link::checks() == HostChecks::Provoke
            && loan.bytes.iter().map(|range| range.len()).sum::<usize>() <= MAX_WITHHELD_BYTES;
        let withheld = is_withheld.then(|| {
            let data = stretches(&loan.bytes).collect::<Vec<_>>().concat();
            loan.bytes.iter().for_each(|range| (range.start as *mut u8).write_bytes(POISON, range.len()));
            data
        });
        let is_settled = matches!(loan.kind, LoanKind::Source | LoanKind::Destination | LoanKind::KernelInput);
        let digest = is_settled.then(|| digest(&loan.bytes)).flatten();
        // A store may be the first step of a write from the buffer's own memory.
        let stores = (loan.kind == LoanKind::KernelOutput).then(|| Watchpoint::at(start, Trigger::Store)).flatten();
        let is_watched = matches!(loan.kind, LoanKind::Destination | LoanKind::Mapped) || stores.is_some();
        let accesses = is_watched.then(|| Watchpoint::at(start, Trigger::Access)).flatten();
        if digest.is_some() || accesses.is_some() {
            let thread = follow::thread();
            self.open.push(OpenLoan { loan, digest, withheld, accesses, stores, thread, depth_in_driver: 0 });
        }
    }

    pub fn enter_driver(&mut self) {
        for open in self.open.iter_mut().filter(|open| open.thread == follow::thread()) {
            self.misuses.extend(open.take_accesses());
            open.depth_in_driver += 1;
        }
    }

    pub fn leave_driver(&mut self) {
        for open in self.open.iter_mut().filter(|open| open.thread == follow::thread()) {
            open.take_accesses();
            open.depth_in_driver = open.depth_in_driver.saturating_sub(1);
        }
    }

    pub unsafe fn end_where(&mut self, is_over: impl Fn(&Loan) -> bool) {
        for mut open in self.open.extract_if(.., |open| is_over(&open.loan)) {
            self.misuses.extend(open.take_accesses());
            open.accesses = None;
            if open.digest.is_some() && digest(&open.loan.bytes) != open.digest {
                // The memory may be another's by now, so it gets nothing back.
                self.misuses.push(SeenMisuse { finding: open.loan.finding(Misuse::Changed), instructions: Vec::new() });
            } else if let Some(data) = open.withheld {
                let mut rest = data.as_ptr();
                for range in open.loan.bytes.iter() {
                    (range.start as *mut u8).copy_from(rest, range.len());
                    rest = rest.add(range.len());
                }
            }
        }
    }

    pub fn take_misuses(&mut self) -> Vec<SeenMisuse> {
        std::mem::take(&mut self.misuses)
    }
}

impl OpenLoan {
    /// The application's, since the last look.
    fn take_accesses(&mut self) -> Option<SeenMisuse> {
        let instructions = self.accesses.as_mut()?.take_hits();
        let has_stored = self.stores.as_mut().is_some_and(|stores| !stores.take_hits().is_empty());
        if self.depth_in_driver > 0 || instructions.is_empty() {
            return None;
        }
        if has_stored {
            self.accesses = None;
            self.stores = None;
            return None;
        }
        Some(SeenMisuse { finding: self.loan.finding(Misuse::Used), instructions })
    }
}
