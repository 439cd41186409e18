//! What may be published: the words of C and OpenCL, which no author chose.
//!
//! A word that is missing here costs a few tests and a line in the report, and never a secret.

use regex::regex;

use crate::syntax::{Type, builtins, is_understood_attribute};

const KEYWORDS: &str = "auto break case char const continue default do double else enum extern float for goto if \
    inline int long register restrict return short signed sizeof static struct switch typedef union unsigned void \
    volatile while asm attribute typeof alignof Alignof Alignas Static_assert Generic Noreturn Atomic Pragma extension \
    kernel global local constant private generic read_only write_only read_write pipe true false NULL vec_step \
    sampler_t event_t queue_t main define undef ifdef ifndef elif endif defined include error VA_ARGS";

pub(super) fn is_public_word(word: &str) -> bool {
    let bare = word.trim_matches('_');
    KEYWORDS.split_ascii_whitespace().any(|keyword| keyword == bare)
        || Type::predefined(word).is_some()
        || regex!(r"^image[123]d(_array|_buffer)?(_msaa)?(_depth)?_t$").is_match(word)
        || !builtins::overloads(word).is_empty()
        || builtins::constant(word).is_some()
        || is_understood_attribute(bare)
}

pub(super) fn is_swizzle(word: &str) -> bool {
    regex!(r"^([xyzw]{1,4}|[rgba]{1,4}|[sS][0-9a-fA-F]{1,16}|lo|hi|even|odd)$").is_match(word)
}

pub(super) fn is_plain_literal(text: &str) -> bool {
    regex!(r"(?ix)^( 0x[0-9a-f.]+(p[+-]?\d+)? | 0b[01]+ | [\d.]+(e[+-]?\d+)? )[ulfh]{0,3}$ | ^'(.|\\.|\\[0-9a-fx]+)'$")
        .is_match(text)
}

/// `words` are those after the `#`, with one space between each two.
pub(super) fn is_public_pragma(words: &str) -> bool {
    regex!(
        r"(?x)^pragma\ ( (no)?unroll[\ \d()]* | pack[\ \d(),]* | pack\ \(\ (push|pop)[\ \d,]*\)
            | (OPENCL|STDC)\ FP_CONTRACT\ (ON|OFF|DEFAULT) | OPENCL\ EXTENSION\ cl_khr_fp(16|64)\ :\ enable )$"
    )
    .is_match(words)
}
