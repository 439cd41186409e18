//! Puts zeros, ones or a count in the place of the application's data.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Trace, Value, data};

/// Each gives a word from its index, and the plainest comes first.
const PLAIN: [fn(u32) -> u32; 3] = [|_| 0, |_| 1, |index| index + 1];

fn bytes_by(rule: fn(u32) -> u32, size: usize) -> impl Iterator<Item = u8> {
    (0..).flat_map(move |index| rule(index).to_le_bytes()).take(size)
}

/// 0 for zeros. Data that follows no rule has the most.
pub(crate) fn plainness(bytes: &[u8]) -> u64 {
    PLAIN.iter().position(|&rule| bytes_by(rule, bytes.len()).eq(bytes.iter().copied())).unwrap_or(PLAIN.len()) as u64
}

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let mut edits = Vec::new();
    for call in trace.calls.iter().filter(|call| !call.has_binary()) {
        for (index, _, value) in call.described() {
            let Value::Input { bytes, skew } = value else { continue };
            let plainer = PLAIN[..plainness(bytes) as usize]
                .iter()
                .map(|&rule| data(Vec::from_iter(bytes_by(rule, bytes.len()))));
            edits.extend(
                plainer.map(|bytes| vec![TraceChange::Set(call.id, index, Value::Input { bytes, skew: *skew })]),
            );
        }
    }
    edits
}

#[test]
fn offers_only_what_is_plainer() {
    use super::testing::*;
    let plainer = variants(propose, &trace(""));
    assert_eq!(plainer.iter().map(|variant| variant.calls[2].input(3)[4]).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(propose(&plainer[0]).is_empty());
}
