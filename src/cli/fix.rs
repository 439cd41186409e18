//! `fix`.

use anyhow::ensure;

use super::arguments::FixCommand;
use super::exit::{Exit, answer, conclude};
use super::progress::Progress;
use super::reduce::{default_folder, described, load, only_kernel_here};
use crate::fix::{self, FixEnding};
use crate::output::{Destination, Existing};
use crate::source::SourceFile;
use crate::syntax::Language;

pub(super) fn fix(arguments: FixCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path.map_or_else(only_kernel_here, Ok)?)?;
    ensure!(
        file.path.as_ref().is_some_and(|path| path.is_file()),
        "a patch needs a file to apply to\nSave the kernel, and name that file."
    );
    ensure!(
        file.language() == Language::OpenCl,
        "{} is a C program\nTo patch a kernel that it launches, save that with `clreduce watch`.",
        file.name()
    );
    let progress = Progress::live().logging(&arguments.judging.logging)?;
    let runs = arguments.judging.runs;
    let mut settings = arguments.judging.settings(arguments.search);
    settings.query = settings.query.for_reduction(runs);
    settings.existing = if arguments.force { Existing::Replace } else { Existing::Resume };
    let destination = Destination::new(arguments.out, default_folder(&file));
    let (loaded, started) = load(file, &settings, &progress)?;
    let ending = fix::fix(&loaded, started, &settings, &destination, &progress)?;
    drop(progress);
    Ok(match ending {
        FixEnding::NothingFails(conclusion) => conclude(&conclusion),
        FixEnding::Done { reduction, text, has_patch } => {
            let post = reduction.map(|finished| described(&finished, &destination, false) + "\n\n");
            answer(&(post.unwrap_or_default() + &text), if has_patch { Exit::Done } else { Exit::Undecided })
        }
    })
}
