//! From a verdict to words, and from evidence to the files that a vendor gets. Nothing here runs anything.

mod bundle;
mod c_text;
mod call_program;
mod call_report;
mod causes;
mod conclusion;
mod diagnostic;
mod disclosure;
mod evidence;
mod lines;
mod markdown;
mod markup;
mod piglit;
mod render;
mod repro;
mod sentences;
mod shape;
mod summary;

pub(crate) use bundle::{NamedFiles, bundle, case_files, second_bundle};
pub(crate) use call_report::{CallEvidence, CallReduction};
pub(crate) use conclusion::{Conclusion, VerdictName};
pub(crate) use diagnostic::Listing;
pub(crate) use disclosure::{Disclosure, SideFacts, SidesFacts};
pub(crate) use evidence::{Evidence, ReproRun};
pub(crate) use lines::{FileLine, SourceLines};
pub(crate) use markup::code_span;
pub(crate) use repro::Reproducer;
pub(crate) use sentences::{difference_lines, kept_sentence, terminal};
pub(crate) use shape::shape_of;
pub(crate) use summary::{CauseSummary, Extent, FORMAT, Summary, result_file};
