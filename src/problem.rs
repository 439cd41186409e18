//! The reasons to give up that have an exit code of their own. Any other error counts as bad input.

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    NoDriver(String),
    /// The machine keeps the driver from working, so nothing can be learnt of the driver.
    #[error("{0}")]
    Machine(String),
    #[error("{0}")]
    Undecided(String),
    #[error("interrupted")]
    Interrupted,
}
