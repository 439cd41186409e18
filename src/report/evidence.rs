//! All that is known of a finished reduction.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Extent;
use crate::case::Case;
use crate::oracle::guard::Status;
use crate::oracle::{Failure, Oracle, Side, Which};
use crate::os;
use crate::source::Options;

pub(crate) struct Evidence {
    pub case: Case,
    pub failure: Failure,
    /// The tested side, then the reference.
    pub sides: [SideFacts; 2],
    pub original: Extent,
    pub system: String,
    pub processor: String,
    pub elsewhere: Vec<Elsewhere>,
    pub cures: Vec<Cure>,
    pub repro: ReproRun,
    pub hang_seconds: u64,
    pub is_anonymous: bool,
}

/// What came of compiling and running `repro.c`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReproRun {
    Showed,
    DidNotShow,
    NotRun(&'static str),
}

impl ReproRun {
    /// Why it is not known to work.
    pub fn problem(self) -> Option<&'static str> {
        match self {
            ReproRun::Showed => None,
            ReproRun::DidNotShow => Some("it compiles, but did not show the failure when it was run"),
            ReproRun::NotRun(why) => Some(why),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SideFacts {
    pub device: String,
    pub platform: String,
    pub driver_version: String,
    pub opencl_version: String,
    pub driver: Option<String>,
    pub options: String,
    pub env: BTreeMap<String, String>,
    pub runner: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sighting {
    Fine,
    Same,
    Other(String),
    NotRun(String),
}

pub(crate) struct Elsewhere {
    pub device: String,
    pub optimised: Sighting,
    pub unoptimised: Sighting,
    /// The unreduced kernel, optimised, if it was tried.
    pub original: Option<Sighting>,
}

pub(crate) struct Cure {
    /// Markdown, and never the user's text.
    pub what: String,
    pub helps: bool,
    /// `None` if it was not tried.
    pub cures_original: Option<bool>,
}

impl SideFacts {
    /// `is_anonymous` leaves out whatever may hold a path, a host or a name of the author's.
    pub fn of(Side { spec, device, .. }: &Side, is_anonymous: bool) -> SideFacts {
        let file_name = |path: &String| Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_shown = |(_, value): &&(String, String)| !is_anonymous || !value.contains(['/', '\\']);
        SideFacts {
            device: device.name.clone(),
            platform: device.platform.clone(),
            driver_version: device.driver_version.clone(),
            opencl_version: device.version.clone(),
            driver: spec.driver.as_ref().map(|path| if is_anonymous { file_name(path) } else { path.clone() }),
            options: if is_anonymous {
                Options::parse(&spec.options, Path::new(".")).for_compiler.to_string()
            } else {
                spec.options.to_string()
            },
            env: spec.env.iter().filter(is_shown).cloned().collect(),
            runner: (!spec.runner.words.is_empty())
                .then(|| if is_anonymous { "hidden".into() } else { spec.runner.words.join(" ") }),
        }
    }
}

impl Evidence {
    pub fn new(case: Case, failure: Failure, sides: [SideFacts; 2], original: Extent) -> Evidence {
        let (system, processor, repro) =
            (os::system_name(), os::processor_name(), ReproRun::NotRun("it has not been run"));
        Evidence {
            case,
            failure,
            sides,
            original,
            system,
            processor,
            elsewhere: Vec::new(),
            cures: Vec::new(),
            repro,
            hang_seconds: 0,
            is_anonymous: false,
        }
    }

    pub fn status(&self) -> Status {
        self.failure.inspection.status(&self.failure.signature)
    }

    /// The side whose values a third opinion confirms.
    pub fn right_side(&self) -> Option<Which> {
        self.failure.inspection.agrees_with(&self.failure.differences)
    }

    /// For a mismatch with no third opinion, this is taken to be the tested side.
    pub fn failing_side(&self) -> Which {
        match self.failure.signature.oracle {
            Oracle::Mismatch => self.right_side().map_or(Which::Tested, Which::other),
            _ => self.failure.signature.side,
        }
    }

    pub fn side(&self, which: Which) -> &SideFacts {
        &self.sides[which as usize]
    }

    /// All that a side's build is given.
    pub fn options(&self, which: Which) -> String {
        format!("{} {}", self.case.launch.options, self.side(which).options).trim().to_owned()
    }

    /// Whether the sides differ in their options alone, so that one process can run both.
    pub fn is_one_device(&self) -> bool {
        self.sides[0] == SideFacts { options: self.sides[0].options.clone(), ..self.sides[1].clone() }
    }
}
