//! Why preprocessing stops, and the limits that make sure it does.

use super::token::PpToken;
use crate::source::map::Origin;

/// Tokens that one use of a macro may copy, with all the macros that it uses in turn. This bounds memory.
const MAX_WORK_AT_ONCE: usize = 4_000_000;
/// The same for the whole source. This bounds time.
const MAX_WORK: usize = 20_000_000;
/// Of macro calls in each other's arguments, and of operators in a condition.
const MAX_DEPTH: usize = 1024;

pub(super) type Result<T> = std::result::Result<T, Box<Error>>;

pub(super) struct Error {
    pub origin: Origin,
    pub message: String,
    /// No option would cure it.
    pub is_limit: bool,
}

pub(super) fn error<T>(at: PpToken, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Error { origin: at.origin, message: message.into(), is_limit: false }))
}

pub(super) fn past_limit<T>(at: PpToken, what: &str, limit: impl std::fmt::Display) -> Result<T> {
    let message = format!("{what}, past clreduce's limit of {limit}");
    Err(Box::new(Error { origin: at.origin, message, is_limit: true }))
}

/// Runs one more level of a recursion that is `depth` deep.
pub(super) fn descend<T>(depth: usize, at: PpToken, what: &str, level: impl FnOnce() -> Result<T>) -> Result<T> {
    if depth > MAX_DEPTH {
        return past_limit(at, what, format_args!("{MAX_DEPTH} levels"));
    }
    stacker::maybe_grow(128 << 10, 1 << 20, level)
}

/// Counts tokens that are copied, and the bytes of new ones.
#[derive(Default)]
pub(super) struct ExpansionWork {
    total: usize,
    before_this_use: usize,
}

impl ExpansionWork {
    pub fn start_use(&mut self) {
        self.before_this_use = self.total;
    }

    pub fn add(&mut self, amount: usize, at: PpToken) -> Result<()> {
        self.total += amount;
        if self.total - self.before_this_use > MAX_WORK_AT_ONCE {
            let limit = format_args!("{} million tokens", MAX_WORK_AT_ONCE / 1_000_000);
            return past_limit(at, "this macro's expansion is too large", limit);
        }
        if self.total > MAX_WORK {
            let limit = format_args!("{} million tokens in all", MAX_WORK / 1_000_000);
            return past_limit(at, "macro expansion has grown too large", limit);
        }
        Ok(())
    }
}
