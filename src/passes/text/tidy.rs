//! Changes nothing itself. Being enabling, it has all the tidying passes tried together, in one build.

use crate::case::Edit;
use crate::passes::Subject;

pub(crate) fn propose(_: &Subject) -> Vec<Edit> {
    vec![Edit::new()]
}
