//! What a reduction leaves on disk, and what a later one reads back.

mod destination;
mod folder;
mod identity;
mod launch_file;
pub(crate) mod migrations;
mod repro_run;
mod state;

pub(crate) use destination::Destination;
pub(crate) use folder::{Existing, Folder};
pub(crate) use identity::{Question, digest_of_case};
pub(crate) use launch_file::write_launch_file;
pub(crate) use repro_run::{try_program, try_repro};
pub(crate) use state::{Effort, State};
