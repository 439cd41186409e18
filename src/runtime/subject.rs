//! A trace as something that the engine can reduce.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::edit::{TraceChange, TraceEdit, TracePatch};
use super::passes::{TracePass, plainness};
use crate::case::{Digest, Observations};
use crate::engine::Reducible;
use crate::syntax::token;
use crate::trace::{Parameter, Trace, Value};

/// What a maintainer has to read, with what matters most first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TraceSize {
    calls: usize,
    /// Threads and callbacks that make calls.
    makers: usize,
    has_loop: bool,
    /// Of sources and options.
    tokens: usize,
    /// The arguments that are not null, and each event of a wait list.
    values: usize,
    bytes: usize,
    /// Of numbers, flags, data and names.
    intricacy: u64,
}

impl Reducible for Trace {
    type Size = TraceSize;
    type Pass = TracePass;
    type Edit = TraceEdit;
    type Patch = TracePatch;

    fn size(&self) -> TraceSize {
        let mut size = TraceSize {
            calls: self.calls.len(),
            makers: self.makers().len(),
            has_loop: self.turns > 0,
            ..TraceSize::default()
        };
        let sum = |numbers: &[u64]| numbers.iter().map(|&number| number.min(1 << 40)).sum::<u64>();
        for call in &self.calls {
            size.intricacy += call.name().len() as u64;
            for (_, parameter, value) in call.described() {
                size.values += if matches!(parameter, Parameter::Properties(..)) { 1 } else { value.count() };
                match (parameter, value) {
                    // A call that blocks needs no thought about when it ends.
                    (Parameter::Blocking, &Value::Number(blocks)) => size.intricacy += 1 - blocks,
                    (Parameter::Flags(_), Value::Number(flags)) => size.intricacy += u64::from(flags.count_ones()),
                    (_, Value::Number(number)) => size.intricacy += sum(&[*number]),
                    (_, Value::Numbers(numbers)) => size.intricacy += sum(numbers),
                    (_, Value::Image(shape, _)) => size.intricacy += sum(shape),
                    (_, Value::Text(text)) => {
                        size.tokens += token::count(text);
                        size.intricacy += text.len() as u64;
                    }
                    (_, Value::Input { bytes, skew }) => {
                        size.bytes += bytes.len();
                        size.intricacy += plainness(bytes) + u64::from(skew.is_some());
                    }
                    (_, Value::Output { size: bytes, skew }) => {
                        size.bytes += bytes;
                        size.intricacy += u64::from(skew.is_some());
                    }
                    _ => {}
                }
            }
        }
        size
    }

    fn length(size: TraceSize) -> usize {
        size.calls
    }

    fn digest(&self) -> Digest {
        Digest::of(self)
    }

    fn edits(&self, pass: &TracePass, seen: &Observations) -> Vec<TraceEdit> {
        pass.edits(self, seen)
    }

    fn fingerprint(&self, edit: &TraceEdit) -> u64 {
        // A long edit drops the end of the trace, or an object's releases. Its start says which.
        let part = |change: &TraceChange| match change {
            TraceChange::Drop(call) => u64::from(*call),
            TraceChange::Set(call, index, value) => FxBuildHasher.hash_one((call, index, value)),
            TraceChange::Replace(call) => FxBuildHasher.hash_one(call),
            TraceChange::Merge(from, to) => FxBuildHasher.hash_one((from, to)),
            TraceChange::Rewrite(program, edit) => {
                edit.fingerprint(self.call(*program).map_or("", |call| call.text(2)))
            }
            TraceChange::Hand(from, to) => FxBuildHasher.hash_one((from, to)),
            TraceChange::Unloop => 0,
        };
        edit.first().map_or(0, part)
    }

    fn add(patch: &mut TracePatch, edit: &TraceEdit) -> bool {
        patch.add(edit)
    }

    fn patched(&self, patch: &TracePatch) -> Option<Trace> {
        patch.apply(self)
    }
}
