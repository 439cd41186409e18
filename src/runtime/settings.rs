//! What the user can ask of a reduction of calls.

use std::time::Instant;

use crate::sides::SideSettings;

#[derive(Clone, Copy)]
pub(crate) struct CallSettings<'a> {
    pub sides: &'a SideSettings,
    /// Under a time limit.
    pub end: Option<Instant>,
    pub anonymize: bool,
    pub may_publish_binaries: bool,
}
