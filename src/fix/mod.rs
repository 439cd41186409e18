//! `fix`: the smallest patch of the user's own files with which a driver's failure is gone.

mod application;
mod changes;
mod configurations;
mod files;
mod hints;
mod job;
mod launches;
mod layout;
mod rounds;
mod run;
mod search;
mod summary;
mod tester;
mod timing;
mod version;

pub(crate) use run::{FixEnding, fix};
