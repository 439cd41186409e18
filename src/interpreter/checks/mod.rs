//! The checks that need a history of accesses. Each keeps its own, and knows nothing of the machine.

pub(super) mod clock;
pub(super) mod races;
pub(super) mod restrict;
pub(super) mod sequencing;
