//! Changes nothing itself. Being enabling, it has all the tidying passes tried together, in one build.

use super::Subject;
use crate::case::Edit;

pub(super) fn propose(_: &Subject) -> Vec<Edit> {
    vec![Edit::new()]
}
