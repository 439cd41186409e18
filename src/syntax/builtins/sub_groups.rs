//! The sub-group functions of the `cl_khr_subgroup` extensions and of Intel's.

use super::BallotQuery::*;
use super::Collective::{self, *};
use super::Fold::{self, *};
use super::{CollectiveScope, Row, Semantics, row};

const fn whole(operation: Collective) -> Semantics {
    Semantics::Collective { scope: CollectiveScope::SubGroup, operation }
}

const fn active(operation: Collective) -> Semantics {
    Semantics::Collective { scope: CollectiveScope::ActiveItems, operation }
}

const fn mask(below: bool, own: bool, above: bool) -> Semantics {
    Semantics::Ballot(Mask { below, own, above })
}

const SHUFFLE: &str = "numbers: T(T,uint)";
const VECTOR_SHUFFLE: &str = "numbers xN: T(T,uint)";
const WINDOW_SHUFFLE: &str = "numbers xN: T(T,T,uint)";

pub(super) static ROWS: &[Row] = &[
    row("sub_group_all", "int(int)", whole(Reduce(LogicalAnd))),
    row("sub_group_any", "int(int)", whole(Reduce(LogicalOr))),
    row("sub_group_broadcast intel_sub_group_broadcast", VECTOR_SHUFFLE, whole(Broadcast)),
    row("sub_group_elect", "int()", active(Elect)),
    row("sub_group_non_uniform_all", "int(int)", active(Reduce(LogicalAnd))),
    row("sub_group_non_uniform_any", "int(int)", active(Reduce(LogicalOr))),
    row("sub_group_non_uniform_all_equal", "numbers: int(T)", active(AllEqual)),
    row("sub_group_non_uniform_broadcast", VECTOR_SHUFFLE, active(Broadcast)),
    row("sub_group_broadcast_first", "numbers: T(T)", active(BroadcastFirst)),
    row("sub_group_shuffle", SHUFFLE, active(Shuffle)),
    row("sub_group_shuffle_xor", SHUFFLE, active(ShuffleXor)),
    row("sub_group_shuffle_up", SHUFFLE, active(ShuffleUp)),
    row("sub_group_shuffle_down", SHUFFLE, active(ShuffleDown)),
    row("sub_group_rotate", "numbers: T(T,int)", active(Rotate)),
    row("sub_group_clustered_rotate", "numbers: T(T,int,uint)", active(Rotate)),
    row("intel_sub_group_shuffle", VECTOR_SHUFFLE, active(Shuffle)),
    row("intel_sub_group_shuffle_xor", VECTOR_SHUFFLE, active(ShuffleXor)),
    row("intel_sub_group_shuffle_up", WINDOW_SHUFFLE, active(ShuffleUp)),
    row("intel_sub_group_shuffle_down", WINDOW_SHUFFLE, active(ShuffleDown)),
    row("sub_group_ballot", "uint4(int)", active(Ballot)),
    row("sub_group_inverse_ballot", "int(uint4)", Semantics::Ballot(Bit)),
    row("sub_group_ballot_bit_extract", "int(uint4,uint)", Semantics::Ballot(Bit)),
    row("sub_group_ballot_bit_count", "uint(uint4)", Semantics::Ballot(Count)),
    row("sub_group_ballot_inclusive_scan", "uint(uint4)", Semantics::Ballot(InclusiveScan)),
    row("sub_group_ballot_exclusive_scan", "uint(uint4)", Semantics::Ballot(ExclusiveScan)),
    row("sub_group_ballot_find_lsb", "uint(uint4)", Semantics::Ballot(Lowest)),
    row("sub_group_ballot_find_msb", "uint(uint4)", Semantics::Ballot(Highest)),
    row("get_sub_group_eq_mask", "uint4()", mask(false, true, false)),
    row("get_sub_group_ge_mask", "uint4()", mask(false, true, true)),
    row("get_sub_group_gt_mask", "uint4()", mask(false, false, true)),
    row("get_sub_group_le_mask", "uint4()", mask(true, true, false)),
    row("get_sub_group_lt_mask", "uint4()", mask(true, false, false)),
];

/// Each with the ending of its names, and the types that it takes.
const FOLDS: [(&str, Fold, &str); 10] = [
    ("add", Add, "numbers"),
    ("min", Min, "numbers"),
    ("max", Max, "numbers"),
    ("mul", Multiply, "numbers"),
    ("and", And, "integers"),
    ("or", Or, "integers"),
    ("xor", Xor, "integers"),
    ("logical_and", LogicalAnd, "int"),
    ("logical_or", LogicalOr, "int"),
    ("logical_xor", LogicalXor, "int"),
];

/// The signatures and semantics that `name` spells, if it is a reduction, a scan or a block access.
pub(super) fn describe(name: &str) -> Option<(String, Semantics)> {
    match name.strip_prefix("intel_sub_group_block_") {
        Some(access) => block_access(access),
        None => fold(name.strip_prefix("intel_").unwrap_or(name).strip_prefix("sub_group_")?),
    }
}

fn fold(name: &str) -> Option<(String, Semantics)> {
    let parts = regex::regex!("^(|non_uniform_|clustered_)(reduce|scan_inclusive|scan_exclusive)_(.+)$");
    let (_, [family, kind, ending]) = parts.captures(name)?.extract();
    let &(_, fold, types) = FOLDS.iter().find(|(known, ..)| *known == ending)?;
    let operation = match kind {
        "reduce" => Reduce(fold),
        "scan_inclusive" => ScanInclusive(fold),
        _ => ScanExclusive(fold),
    };
    match (family, operation) {
        ("", _) if matches!(fold, Add | Min | Max) => Some((format!("{types}: T(T)"), whole(operation))),
        ("non_uniform_", _) => Some((format!("{types}: T(T)"), active(operation))),
        ("clustered_", Reduce(_)) => Some((format!("{types}: T(T,uint)"), active(operation))),
        _ => None,
    }
}

fn block_access(name: &str) -> Option<(String, Semantics)> {
    let (_, [verb, suffix, lanes]) = regex::regex!("^(read|write)(|_u[csil])(|2|4|8|16)$").captures(name)?.extract();
    let scalar = match suffix {
        "_uc" => "uchar",
        "_us" => "ushort",
        "_ul" => "ulong",
        _ => "uint",
    };
    let writes = verb == "write";
    let form = |place: String| match writes {
        true => format!("void({place},{scalar}{lanes}) "),
        false => format!("{scalar}{lanes}({place}) "),
    };
    let constness = if writes { "" } else { "const." };
    let places = ["global", "local"].map(|space| format!("{constness}{space}.{scalar}*"));
    let signatures = places.into_iter().chain(["image2d_t,int2".into()]).map(form).collect();
    Some((signatures, Semantics::BlockAccess { writes }))
}
