//! What the search needs of the thing that it reduces: a kernel with its launch, or an application's calls.

use crate::case::{Addition, Case, Digest, Edit, ObservationLevel, Observations, Patch, Size};
use crate::passes::{Nature, Pass};

pub(crate) trait Reducible: Clone + Send + Sync {
    /// Only what is strictly smaller is accepted, so the search ends.
    type Size: Copy + Ord + Send + Sync;
    type Pass: Rewrite;
    type Edit: Clone;
    /// Edits that do not contradict each other.
    type Patch: Default + Send;

    fn size(&self) -> Self::Size;

    /// The first measure of a size: tokens, or calls.
    fn length(size: Self::Size) -> usize;

    fn digest(&self) -> Digest;

    fn edits(&self, pass: &Self::Pass, seen: &Observations) -> Vec<Self::Edit>;

    /// Recognises the same edit after other parts have changed.
    fn fingerprint(&self, edit: &Self::Edit) -> u64;

    /// Says whether the edit has added anything.
    fn add(patch: &mut Self::Patch, edit: &Self::Edit) -> bool;

    /// `None` if the result is sure to be invalid.
    fn patched(&self, patch: &Self::Patch) -> Option<Self>;

    /// Whether what has failed on one is likely to fail on the other.
    fn is_much_like(&self, _other: &Self) -> bool {
        false
    }

    /// To be kept for long.
    fn compact(&self) -> Self {
        self.clone()
    }
}

/// A pass, as the schedule sees it.
pub(crate) trait Rewrite: Copy + Send + Sync {
    fn name(&self) -> &'static str;

    fn nature(&self) -> Nature;

    fn watches(&self) -> Option<ObservationLevel> {
        None
    }
}

impl Reducible for Case {
    type Size = Size;
    type Pass = Pass;
    type Edit = Edit;
    type Patch = Patch;

    fn size(&self) -> Size {
        Case::size(self)
    }

    fn length(size: Size) -> usize {
        size.tokens
    }

    fn digest(&self) -> Digest {
        Case::digest(self)
    }

    fn edits(&self, pass: &Pass, seen: &Observations) -> Vec<Edit> {
        pass.edits(self, seen)
    }

    fn fingerprint(&self, edit: &Edit) -> u64 {
        edit.fingerprint(self.source())
    }

    fn add(patch: &mut Patch, edit: &Edit) -> bool {
        patch.add(edit) == Addition::Added
    }

    fn patched(&self, patch: &Patch) -> Option<Case> {
        Some(patch.apply(self)).filter(|variant| variant.may_build_like(self))
    }

    fn is_much_like(&self, other: &Case) -> bool {
        self.differs_only_in_data(other)
    }

    fn compact(&self) -> Case {
        self.without_tree()
    }
}

impl Rewrite for Pass {
    fn name(&self) -> &'static str {
        self.name
    }

    fn nature(&self) -> Nature {
        self.nature
    }

    fn watches(&self) -> Option<ObservationLevel> {
        self.watches
    }
}
