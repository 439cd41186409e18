//! `clreduce lint`: what the interpreter finds in a kernel.

use anyhow::bail;

use super::arguments::LintCommand;
use super::exit::{Exit, answer};
use super::progress::Progress;
use crate::check::{self, Linted, Validity};
use crate::input::Input;
use crate::interpreter::{FindingKind, Outputs};
use crate::report::Listing;
use crate::sides::{Side, connect_optional, target_of};
use crate::source::{Options, SourceFile};

pub(super) fn lint(arguments: LintCommand) -> anyhow::Result<Exit> {
    let Some(path) = &arguments.path else { return super::lint_application::lint(arguments) };
    let file = SourceFile::read(path)?;
    let progress = Progress::live();
    // The driver only describes itself: it gets nothing of the user's files.
    let spec = arguments.tested.spec();
    let is_named = spec.driver.is_some() || spec.device.is_some();
    let side = (is_named || file.text.contains('#')).then(|| connect_optional(spec)).transpose()?.flatten();
    let mut request = arguments.launch.request().with_options(&arguments.tested.spec().options).without_driver();
    request.device_options =
        side.as_ref().map(|side| Options::of_extensions(&side.device.extensions)).unwrap_or_default();
    let named = side.filter(|_| is_named);
    let input = Input::load(&file, &request, None, &progress)?;
    input.refuse_cpp(&Default::default())?;
    named.iter().try_for_each(|side| side.check_limits(&input.candidates[0].case))?;
    let target = target_of(named.as_ref().map(|side| &side.device).as_slice());
    let Linted { candidate, answer: found, validity, left_out } =
        check::lint(&input, &target, arguments.timeout, &progress)?;
    progress.finish();
    let listing = Listing { case: &candidate.case, map: &candidate.map };
    if let Some(invalid) = found.all_findings().find(|finding| finding.kind == FindingKind::Invalid) {
        bail!(
            "the kernel is not valid OpenCL C, by clreduce's own reading:\n{}\n`clreduce run` asks a driver's compiler, which may be laxer.",
            listing.diagnostic(invalid)
        );
    }
    let mut notes = listing.freedoms(&found.ending.iter().flat_map(Outputs::variations).collect::<Vec<_>>());
    notes.extend(left_out);
    notes.extend(
        (validity == Validity::Gap && !found.groups.is_whole()).then(|| format!("{} were interpreted", found.groups)),
    );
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
        let json = serde_json::json!({
            "verdict": validity,
            "findings": findings,
            "notes": notes,
            "guessed": candidate.guess.is_some(),
            "groups": found.groups,
        });
        return Ok(answer(&serde_json::to_string_pretty(&json)?, exit));
    }
    let findings = found.all_findings().map(|finding| listing.diagnostic(finding) + "\n");
    let lines =
        [verdict.to_owned()].into_iter().chain(findings).chain(notes.iter().map(|note| format!("note: {note}")));
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}
