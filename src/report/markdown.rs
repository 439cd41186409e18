//! `report.md`. Whatever comes from the user or the driver goes in as code, where it cannot be markup.

use minijinja::context;

use super::words::{SHOWN_DIFFERENCES, launch_lines, place};
use super::{Evidence, Sighting, render};
use crate::oracle::guard::Status;
use crate::oracle::{Oracle, Which};

/// A longer kernel is left to the attachment.
const MOST_LINES: usize = 80;

fn printable(text: &str) -> String {
    let is_hidden =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().map_or(least, |longest| least.max(longest + 1)))
}

/// Safe in a table's cell too.
pub(crate) fn code_span(text: &str) -> String {
    let text = printable(text).replace('\n', " ").replace('|', "\\|");
    let (fence, padding) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    if text.is_empty() { "none".into() } else { format!("{fence}{padding}{text}{padding}{fence}") }
}

fn code_block(language: &str, text: &str) -> String {
    format!("{0}{language}\n{1}\n{0}", fence(text, 3), printable(text.trim_end()))
}

fn title(evidence: &Evidence) -> String {
    let (signature, side) = (&evidence.failure.signature, evidence.side(evidence.failing_side()));
    let is_about_optimisation =
        evidence.is_one_device() && evidence.side(Which::Reference).options.contains("-cl-opt-disable");
    let symptom = match signature.oracle {
        Oracle::Mismatch if evidence.right_side().is_some() && evidence.status() == Status::Clean => {
            match (is_about_optimisation, evidence.failing_side()) {
                (true, Which::Tested) => "Wrong result with optimisation".into(),
                (true, Which::Reference) => "Wrong result without optimisation".into(),
                (false, _) => "Wrong result".into(),
            }
        }
        Oracle::Mismatch if is_about_optimisation => "Result depends on optimisation".into(),
        Oracle::Mismatch => "Result differs from the reference".into(),
        Oracle::Crash => format!("Crash ({}) in the {} phase", signature.cause, signature.phase),
        Oracle::Hang => format!("Hang in the {} phase", signature.phase),
        Oracle::BuildError => "Kernel rejected that builds elsewhere".into(),
        Oracle::Error => code_span(&signature.cause),
    };
    format!("{symptom} on {}", code_span(&format!("{} {}", side.platform, side.driver_version)))
}

pub(super) fn report(evidence: &Evidence) -> anyhow::Result<String> {
    let Evidence { case, failure, .. } = evidence;
    let is_mismatch = failure.signature.oracle == Oracle::Mismatch;
    let labels = evidence.labels();
    let heading = |which: Which| {
        format!(
            "{}{}",
            code_span(&labels[which as usize]),
            if evidence.right_side() == Some(which) { " (expected)" } else { "" }
        )
    };
    let values = failure.differences.sample.iter().take(SHOWN_DIFFERENCES).map(|difference| {
        let [tested, reference] = difference.values.map(|value| value.show(difference.component.scalar));
        [code_span(&place(case, difference)), tested, reference]
    });
    let printed = failure
        .differences
        .printed
        .iter()
        .map(|[tested, reference]| ["printed".into(), code_span(tested), code_span(reference)]);
    let cell = |sighting: &Sighting| match sighting {
        Sighting::Fine if is_mismatch && evidence.right_side().is_none() => "as the reference".into(),
        Sighting::Same if is_mismatch && evidence.right_side().is_none() => "**as the tested side**".into(),
        Sighting::Fine => "fine".into(),
        Sighting::Same => "**fails**".into(),
        Sighting::Other(what) | Sighting::NotRun(what) => what.clone(),
    };
    let strays = evidence.elsewhere.iter().filter(|row| {
        let was_run = |sighting: &Sighting| !matches!(sighting, Sighting::NotRun(_));
        row.original.as_ref().is_some_and(|original| {
            was_run(original)
                && was_run(&row.optimised)
                && (*original == Sighting::Fine) != (row.optimised == Sighting::Fine)
        })
    });
    let cure = |cure: &super::Cure| {
        let note = match cure.cures_original {
            Some(true) => "a workaround: it cures the original kernel too",
            Some(false) => "but the original kernel still fails with it",
            None => "not tried on the original kernel",
        };
        format!("{} ({note})", cure.what)
    };
    let sides = if evidence.is_one_device() { &Which::BOTH[..1] } else { &Which::BOTH[..] };
    let side = |&which: &Which| {
        let facts = evidence.side(which);
        let env: Vec<String> = facts.env.iter().map(|(key, value)| format!("{key}={value}")).collect();
        context! {
            title => if evidence.is_one_device() { "Device".into() } else { format!("The {which} device") },
            device => code_span(&facts.device),
            driver => code_span(&format!("{}, {}, {}", facts.platform, facts.driver_version, facts.opencl_version)),
            env => (!env.is_empty()).then(|| code_span(&env.join(" "))),
            is_remote => facts.runner.is_some(),
        }
    };
    let values = context! {
        title => title(evidence),
        needs_kernel => !failure.needs_no_kernel,
        kernel => (case.source().lines().count() <= MOST_LINES).then(|| code_block("c", case.source())),
        launch => code_block("text", &launch_lines(case).join("\n")),
        headings => Which::BOTH.map(heading),
        values => values.chain(printed).collect::<Vec<_>>(),
        more_values => failure.differences.count.saturating_sub(SHOWN_DIFFERENCES),
        has_third_opinion => evidence.right_side().is_some(),
        signature => (!is_mismatch).then(|| code_block("text", &failure.signature.to_string())),
        hang_seconds => (failure.signature.oracle == Oracle::Hang).then_some(evidence.hang_seconds),
        other_finishes => failure.signature.needs_witness(),
        rate => failure.rate.to_string(),
        options => Which::BOTH.map(|which| code_span(&evidence.options(which))),
        sides => sides.iter().map(side).collect::<Vec<_>>(),
        system => code_span(&evidence.system),
        processor => code_span(&evidence.processor),
        elsewhere => evidence.elsewhere.iter().map(|row| [code_span(&row.device), cell(&row.optimised), cell(&row.unoptimised)]).collect::<Vec<_>>(),
        strays => strays.map(|row| code_span(&row.device)).collect::<Vec<_>>(),
        cures => evidence.cures.iter().filter(|cure| cure.helps).map(cure).collect::<Vec<_>>(),
        no_cures => evidence.cures.iter().filter(|cure| !cure.helps).map(|cure| &cure.what).collect::<Vec<_>>(),
        guard_verdict => evidence.guard_verdict(),
        is_guarded => evidence.status() != Status::Off && !failure.needs_no_kernel,
        is_simulated => failure.inspection.checks_memory,
        is_launched => case.launch.call.is_some(),
        is_mismatch,
        reservations => evidence.reservations().iter().map(|line| code_span(line)).collect::<Vec<_>>(),
        repro_problem => evidence.repro.problem(),
        remains => evidence.is_anonymous.then(|| code_span(&evidence.remains())),
        original_tokens => evidence.original.tokens,
        version => env!("CARGO_PKG_VERSION"),
    };
    render(include_str!("templates/report.md"), values)
}

#[test]
fn text_cannot_leave_its_fence() {
    assert_eq!(code_span("a`b|c\n\x1b"), "`` a`b\\|c \\u{1b} ``");
    assert_eq!(code_block("c", "x ```` y\n"), "`````c\nx ```` y\n`````");
}
