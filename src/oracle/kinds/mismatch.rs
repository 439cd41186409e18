//! A side gives values that the kernel cannot have. `compare` finds those.

use crate::oracle::kind::{FailureKind, Headline};
use crate::oracle::{Blame, Which};

pub(super) const KIND: FailureKind = FailureKind {
    name: "mismatch",
    help: "A side gives a result that the kernel cannot have",
    title,
    // Most likely both sides then give garbage.
    must_stay_steady: true,
    has_lasting_signature: false,
    ..FailureKind::PLAIN
};

fn title(&Headline { blame, is_about_optimisation, is_sure, .. }: &Headline) -> String {
    let is_wrong = is_sure && blame != Blame::Unknown;
    let title = match blame {
        _ if is_wrong && !is_about_optimisation => "Wrong result",
        Blame::One(Which::Tested) if is_wrong => "Wrong result with optimisation",
        Blame::One(Which::Reference) if is_wrong => "Wrong result without optimisation",
        _ if is_wrong => "Wrong result at both optimisation levels",
        Blame::BothAlike => "Result differs from an interpreter's",
        _ if is_about_optimisation => "Result depends on optimisation",
        _ => "Result differs from the reference",
    };
    title.into()
}
