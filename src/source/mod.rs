//! From the user's files to one text, with a map back to their lines.

mod file;
mod limits;
mod map;
mod options;
mod pasted;
mod preprocess;
mod probe;
mod snapshot;
mod snippet;

pub(crate) use file::{MappedText, SourceFile};
pub(crate) use limits::max_variants;
pub(crate) use map::{LineMap, Location, Written};
pub(crate) use options::Options;
pub(crate) use preprocess::{Ask, preprocess};
pub(crate) use probe::{Macros, Probe};
pub(crate) use snapshot::HeaderSnapshot;
