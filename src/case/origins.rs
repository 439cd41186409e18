//! Which token of the original each token of an edited case comes from.
//!
//! Text that an edit leaves alone keeps its origins exactly. An edit seldom says where its new text is from, but it
//! mostly moves or copies old text, which is looked up by three tokens in a row. What is new takes the origin of what it
//! replaces.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::syntax::{Program, Span};

/// Tokens are counted as `Program::tokens` has them.
#[derive(Clone, Default)]
pub(super) enum Origins {
    #[default]
    Unknown,
    /// This is the original.
    Own,
    Listed(Arc<[Option<u32>]>),
}

impl Origins {
    pub fn of(&self, token: usize) -> Option<usize> {
        match self {
            Origins::Unknown => None,
            Origins::Own => Some(token),
            Origins::Listed(origins) => Some((*origins.get(token)?)? as usize),
        }
    }
}

/// A stretch of a spliced text. It lasts until the next one starts.
pub(super) struct Piece {
    pub start: usize,
    pub old: Span,
    pub relation: Relation,
}

/// What a piece has to do with its stretch of the old text.
pub(super) enum Relation {
    Copies,
    Replaces,
    IsMadeFrom,
}

/// The origins of a spliced `text`'s `tokens`. One that was added afterwards has no span.
pub(super) fn follow(
    old: &Program,
    origins: &Origins,
    pieces: &[Piece],
    text: &str,
    tokens: &[Option<Span>],
) -> Origins {
    let finder = Finder { old, runs: OnceCell::new() };
    let spelling = |index: usize| Some(&text[tokens.get(index)?.clone()?]);
    // The old token after the last one that was found.
    let mut next = 0;
    let find = |(index, span): (usize, &Option<Span>)| {
        let start = span.as_ref()?.start;
        let piece = &pieces[pieces.partition_point(|piece| piece.start <= start) - 1];
        let old_tokens = || finder.token_at(piece.old.start)..finder.token_at(piece.old.end);
        let found = match piece.relation {
            Relation::Copies => {
                let at = piece.old.start + (start - piece.start);
                if old.tokens().get(next).is_some_and(|token| token.start == at) { next } else { finder.token_at(at) }
            }
            Relation::Replaces => {
                finder.source_of([0, 1, 2].map(|ahead| spelling(index + ahead)), next, old_tokens())?
            }
            Relation::IsMadeFrom => {
                old_tokens().find(|&token| finder.spelling(token) == spelling(index)).or(old_tokens().next())?
            }
        };
        next = found + 1;
        origins.of(found).map(|origin| origin as u32)
    };
    Origins::Listed(tokens.iter().enumerate().map(find).collect())
}

type Run<'a> = [Option<&'a str>; 3];

struct Finder<'a> {
    old: &'a Program,
    /// Where each run of tokens starts, and where each token stands.
    runs: OnceCell<FxHashMap<Run<'a>, Vec<usize>>>,
}

impl<'a> Finder<'a> {
    fn token_at(&self, byte: usize) -> usize {
        self.old.tokens().partition_point(|token| token.start < byte)
    }

    fn spelling(&self, token: usize) -> Option<&'a str> {
        Some(&self.old.source()[self.old.tokens().get(token)?.clone()])
    }

    fn run_at(&self, token: usize) -> Run<'a> {
        [0, 1, 2].map(|ahead| self.spelling(token + ahead))
    }

    /// The old token that the first of `run` most likely copies.
    fn source_of(&self, run: Run<'a>, next: usize, replaced: Range<usize>) -> Option<usize> {
        /// A longer stretch is searched only by runs.
        const SHORT: usize = 32;
        if self.spelling(next) == run[0] {
            return Some(next);
        }
        let by_run = || {
            let places = self.runs.get_or_init(|| self.all_runs()).get(&run)?;
            let inside = places.get(places.partition_point(|place| *place < replaced.start));
            inside.filter(|place| replaced.contains(place)).or(places.first().filter(|_| places.len() == 1)).copied()
        };
        let alone = || replaced.clone().take(SHORT).find(|&token| self.spelling(token) == run[0]);
        let only_one =
            || self.runs.get()?.get(&[run[0], None, None]).filter(|places| places.len() == 1)?.first().copied();
        by_run().or_else(alone).or_else(only_one).or(replaced.clone().next())
    }

    fn all_runs(&self) -> FxHashMap<Run<'a>, Vec<usize>> {
        let mut runs: FxHashMap<Run, Vec<usize>> = FxHashMap::default();
        for token in 0..self.old.tokens().len() {
            runs.entry(self.run_at(token)).or_default().push(token);
            runs.entry([self.spelling(token), None, None]).or_default().push(token);
        }
        runs
    }
}
