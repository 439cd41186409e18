//! The one order of cases. A reduction accepts only what is strictly smaller in it, and so it ends.

use std::hash::Hasher;

use super::Case;
use crate::launch::{Arg, Launch};
use crate::syntax::token::{self, Token, TokenKind};
use crate::syntax::{Number, Scalar};

/// Compared field by field, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size {
    /// First, because the source is what a maintainer reads. An edit may grow the launch to save a token.
    pub tokens: usize,
    /// Before the spelling of the source, because a smaller launch makes every later run cheaper.
    launch: LaunchSize,
    /// Lets `0x7ffe` become `0`, and `ulong4` become `int`, which saves no token.
    intricacy: usize,
    /// Last, so that shorter names win only when all else is equal. White space does not count, so layout is free.
    bytes: usize,
}

/// What a reproducer's host code must spell out comes first, then what it costs to run, then the data's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LaunchSize {
    options: usize,
    args: usize,
    /// Arguments that only clreduce's own launch files can describe.
    unusual_args: usize,
    items: usize,
    dimensions: usize,
    group: usize,
    bytes: usize,
    intricacy: usize,
}

impl Case {
    pub fn size(&self) -> Size {
        Size {
            tokens: token::count(self.source()),
            launch: launch_size(&self.launch),
            intricacy: token::tokens(self.source()).map(intricacy).sum(),
            bytes: self.source().bytes().filter(|byte| !byte.is_ascii_whitespace()).count(),
        }
    }
}

fn launch_size(launch: &Launch) -> LaunchSize {
    let range = launch.call.as_ref().map(|call| &call.range);
    let bytes =
        |arg: &Arg| if let Arg::Local(bytes) = arg { *bytes } else { arg.data().map_or(0, |data| data.bytes.len()) };
    let is_unusual =
        |arg: &&Arg| !matches!(arg, Arg::Local(_)) && arg.data().is_none_or(|data| data.element.number().is_none());
    LaunchSize {
        options: launch.options.words().count(),
        args: launch.args().len(),
        unusual_args: launch.args().iter().filter(is_unusual).count(),
        items: launch.items(),
        dimensions: range.map_or(0, |range| range.global.len() + usize::from(range.offset.is_some())),
        group: range.map_or(0, |range| range.local.iter().flatten().product()),
        bytes: launch.args().iter().map(bytes).sum(),
        intricacy: launch.args().iter().filter_map(Arg::data).map(|data| data.intricacy()).sum(),
    }
}

/// How much a token asks of a reader.
fn intricacy(token: Token) -> usize {
    match (token.kind, token.text) {
        (_, "0" | "int") => 0,
        (_, "1") => 1,
        (TokenKind::Number, text) => 1 + text.len(),
        (TokenKind::Word, word) => match Number::parse(word) {
            Some(number) => number.lanes + usize::from(number.scalar != Scalar::Uint),
            None => 3,
        },
        (_, text) => text.len(),
    }
}

/// Identifies a case up to white space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digest(blake3::Hash);

impl Digest {
    pub fn of(value: &impl std::hash::Hash) -> Digest {
        let mut hasher = Digester::default();
        value.hash(&mut hasher);
        hasher.digest()
    }
}

#[derive(Default)]
pub(super) struct Digester(Vec<u8>);

impl Digester {
    pub fn digest(&self) -> Digest {
        Digest(blake3::hash(&self.0))
    }
}

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.digest().0.as_bytes()[index]))
    }
}
