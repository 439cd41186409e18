//! `clreduce lint`: what the interpreter finds in a kernel.

use anyhow::bail;

use super::arguments::Lint;
use super::inspect::optional_side;
use super::progress::Progress;
use super::{Exit, answer};
use crate::interpreter::{FindingKind, Outputs};
use crate::job::{self, Input, Linted, Validity};
use crate::oracle::{Side, Timeouts};
use crate::report::Listing;
use crate::source::SourceFile;
use crate::worker::{Fate, Start};

pub(super) fn lint(arguments: Lint) -> anyhow::Result<Exit> {
    let (file, progress, side) =
        (SourceFile::read(&arguments.path)?, Progress::plain(), optional_side(&arguments.tested)?);
    let input = Input::load(
        &file,
        &arguments.launch.request().with_options(&arguments.tested.spec().options),
        side.as_ref(),
        &progress,
    )?;
    let Linted { candidate, answer: found, validity } = job::lint(&input, arguments.timeout, &progress)?;
    let listing = Listing { case: &candidate.case, map: &candidate.map };
    // A compiler has the last word on what is no OpenCL C.
    if let Some(side) = side.filter(|_| found.all_findings().any(|finding| finding.kind == FindingKind::Invalid)) {
        let outcome = side.run(&candidate.case.without_call(), Start::Warm, Timeouts::default().patient())?;
        if outcome.fate == Fate::Rejected {
            bail!("the kernel does not build:\n{}", candidate.map.translate(&outcome.rejection()));
        }
    }
    let mut notes = listing.freedoms(&found.ending.iter().flat_map(Outputs::variations).collect::<Vec<_>>());
    notes.extend((validity == Validity::FaultUnderGuess).then(|| {
        "the launch was guessed, so this may come from the guess and not from the kernel: see `clreduce init`".into()
    }));
    let (verdict, exit) = match validity {
        Validity::Clean => ("clean", Exit::Done),
        Validity::KernelFault => ("kernel-fault", Exit::NothingToReduce),
        Validity::FaultUnderGuess | Validity::Gap => ("could not check in full", Exit::Undecided),
    };
    if arguments.json {
        let findings: Vec<_> = found.all_findings().map(|finding| listing.finding_json(finding)).collect();
        let json = serde_json::json!({ "verdict": validity, "findings": findings, "notes": notes, "guessed": candidate.guess.is_some() });
        return Ok(answer(&serde_json::to_string_pretty(&json)?, exit));
    }
    let findings = found.all_findings().map(|finding| listing.diagnostic(finding) + "\n");
    let lines =
        [verdict.to_owned()].into_iter().chain(findings).chain(notes.iter().map(|note| format!("note: {note}")));
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}
