//! How large a source may be. Past a limit it is refused before any tree is built.

use anyhow::bail;

use crate::os;
use crate::syntax::token;

pub(super) const MAX_BYTES: usize = 64 << 20;
const MAX_NESTING: usize = 4096;
/// What a token may cost while one case is parsed and interpreted. Ordinary code takes 300 bytes, and one endless
/// chain of operators 1,500.
const BYTES_A_TOKEN: u64 = 2048;

/// Two cases must fit: the best one, and a variant. A small machine still takes a million, which is mostly enough.
pub(super) fn max_tokens() -> usize {
    (os::usable_memory() / (2 * BYTES_A_TOKEN)).clamp(1 << 20, 8 << 20) as usize
}

/// How many variants of a case with so many tokens fit in memory beside it.
pub(crate) fn max_variants(tokens: usize) -> usize {
    (os::usable_memory() / (BYTES_A_TOKEN * tokens.max(1) as u64)).saturating_sub(1).max(1) as usize
}

/// `place` gives `FILE:LINE` for a byte of `text`.
pub(super) fn check(text: &str, place: impl Fn(usize) -> String) -> anyhow::Result<()> {
    let limit = max_tokens();
    if text.len() > limit
        && let Some(token) = token::tokens(text).nth(limit)
    {
        bail!(
            "{}: the source is too long, past clreduce's limit of {limit} tokens for this much memory\nRemove the kernels that do not matter first.",
            place(token.start)
        );
    }
    let (depth, at) = token::deepest_nesting(text);
    if depth > MAX_NESTING {
        bail!("{}: brackets are nested {depth} deep, past clreduce's limit of {MAX_NESTING}", place(at));
    }
    Ok(())
}
