//! What every stage of one reduction can see.

use std::time::{Duration, Instant};

use super::Settings;
use crate::events::Reporter;
use crate::input::InputFiles;
use crate::oracle::Timeouts;
use crate::os;
use crate::output::{Destination, Folder};
use crate::report::Listing;
use crate::source::SourceFile;

pub(super) struct Job<'a> {
    pub file: &'a SourceFile,
    /// What the origins of a case's tokens refer to.
    pub original: Option<Listing<'a>>,
    pub reads: InputFiles,
    pub settings: &'a Settings,
    pub folder: Folder,
    pub reporter: &'a dyn Reporter,
    pub started: Instant,
    pub time_limit: Option<Duration>,
    _tidying: os::Tidying,
}

impl<'a> Job<'a> {
    pub fn open(
        started: Instant,
        file: &'a SourceFile,
        reads: InputFiles,
        settings: &'a Settings,
        destination: &Destination,
        reporter: &'a dyn Reporter,
    ) -> anyhow::Result<Job<'a>> {
        let folder = Folder::open(destination, settings.existing, &reads)?;
        reads.warning().iter().for_each(|warning| reporter.say(&format!("note: {warning}")));
        Ok(Job {
            file,
            original: None,
            reads,
            settings,
            folder,
            reporter,
            started,
            time_limit: settings.time_limit,
            _tidying: os::Tidying::begin(),
        })
    }

    /// When all should be done, under a time limit.
    pub fn end(&self) -> Option<Instant> {
        self.started.checked_add(self.time_limit?)
    }

    /// Whether the search must stop, to leave a part of the time limit to the later stages.
    pub fn is_late(&self) -> bool {
        let search_limit = |limit: Duration| limit - (limit / 2).min(Timeouts::AFTER_SEARCH);
        self.time_limit.is_some_and(|limit| self.started.elapsed() > search_limit(limit))
    }
}
