//! From the user's files and flags to the cases that might show a failure.

mod best_guess;
mod expand;
mod files;
mod kernel;
mod launch_file;
mod load;
mod request;

pub(crate) use best_guess::best_guess;
pub(crate) use expand::expand;
pub(crate) use files::InputFiles;
pub(crate) use kernel::{NoKernel, SeveralKernels};
pub(crate) use launch_file::GivenLaunch;
pub(crate) use load::{Candidate, Input, UNREAD_HEADER};
pub(crate) use request::LaunchRequest;
