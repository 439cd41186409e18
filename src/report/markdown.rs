//! `report.md`. Whatever comes from the user or the driver goes in as code, where it cannot be markup.

use minijinja::context;

use super::evidence::is_about_optimisation;
use super::words::{SHOWN_DIFFERENCES, has_no_right_side, launch_lines, place, witnesses};
use super::{Evidence, render};
use crate::cause::{Behaviour, Cure};
use crate::launch::Value;
use crate::oracle::{Blame, Oracle, Status, Which};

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
    let (signature, side) = (&evidence.failure.signature, evidence.side(evidence.failure.side()));
    let (is_about_optimisation, blame) =
        (is_about_optimisation(evidence.sides.each_ref()), evidence.failure.differences.blame);
    let symptom = match signature.oracle {
        Oracle::Mismatch if blame != Blame::Unknown && evidence.warning().is_none() => match blame {
            _ if !is_about_optimisation => "Wrong result".into(),
            Blame::One(Which::Tested) => "Wrong result with optimisation".into(),
            Blame::One(Which::Reference) => "Wrong result without optimisation".into(),
            _ => "Wrong result at both optimisation levels".into(),
        },
        Oracle::Mismatch if blame == Blame::BothAlike => "Result differs from an interpreter's".into(),
        Oracle::Mismatch if is_about_optimisation => "Result depends on optimisation".into(),
        Oracle::Mismatch => "Result differs from the reference".into(),
        Oracle::Crash => format!("Crash ({}) in the {} phase", signature.cause, signature.phase),
        Oracle::Hang => format!("Hang in the {} phase", signature.phase),
        Oracle::SlowCompile => "Very slow compile".into(),
        Oracle::BuildError => "Kernel rejected that builds elsewhere".into(),
        Oracle::Error => code_span(&signature.cause),
    };
    format!("{symptom} on {}", code_span(&format!("{} {}", side.platform, side.driver_version)))
}

pub(super) fn report(evidence: &Evidence) -> anyhow::Result<String> {
    let Evidence { case, failure, .. } = evidence;
    let is_mismatch = failure.signature.oracle == Oracle::Mismatch;
    let labels = evidence.labels();
    let (blame, has_third) = (failure.differences.blame, has_no_right_side(&failure.differences));
    let heading = |which: Which| {
        format!(
            "{}{}",
            code_span(&labels[which as usize]),
            if blame == Blame::One(which.other()) { " (expected)" } else { "" }
        )
    };
    let third_heading =
        has_third.then(|| format!("Interpreter{}", if blame == Blame::BothAlike { " (expected)" } else { "" }));
    let values = failure.differences.sample.iter().take(SHOWN_DIFFERENCES).map(|difference| {
        let show = |value: Value| value.show(difference.component.scalar);
        let third = has_third.then(|| difference.expected.map_or("another value".into(), |(value, _)| show(value)));
        [code_span(&place(case, difference))]
            .into_iter()
            .chain(difference.values.map(show))
            .chain(third)
            .collect::<Vec<_>>()
    });
    let printed = failure.differences.printed.iter().map(|lines| {
        let third = failure.differences.expected_line.iter().filter(|_| has_third);
        ["printed".into()].into_iter().chain(lines.iter().chain(third).map(|line| code_span(line))).collect()
    });
    let cell = |behaviour: &Behaviour| match behaviour {
        Behaviour::Fine if is_mismatch && blame == Blame::Unknown => "as the reference".into(),
        Behaviour::Same if is_mismatch && blame == Blame::Unknown => "**as the tested side**".into(),
        Behaviour::Fine => "fine".into(),
        Behaviour::Same => "**fails**".into(),
        Behaviour::Other(what) | Behaviour::NotRun(what) => what.clone(),
    };
    let strays = evidence.findings.elsewhere.iter().filter(|row| {
        let was_run = |behaviour: &Behaviour| !matches!(behaviour, Behaviour::NotRun(_));
        row.original.as_ref().is_some_and(|original| {
            was_run(original)
                && was_run(&row.optimised)
                && (*original == Behaviour::Fine) != (row.optimised == Behaviour::Fine)
        })
    });
    let cure = |cure: &Cure| {
        format!("{}{}", cure.what, if cure.cures_original == Some(false) { " (not the original kernel)" } else { "" })
    };
    let signature =
        [failure.signature.to_string()].into_iter().chain(evidence.crash_lines()).collect::<Vec<_>>().join("\n");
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
        headings => Which::BOTH.map(heading).into_iter().chain(third_heading).collect::<Vec<_>>(),
        warning => evidence.warning(),
        values => values.chain(printed).collect::<Vec<_>>(),
        more_values => failure.differences.count.saturating_sub(SHOWN_DIFFERENCES),
        witnesses => witnesses(failure, evidence.sides.each_ref()),
        signature => (!is_mismatch).then(|| code_block("text", &signature)),
        hang_seconds => (failure.signature.oracle == Oracle::Hang).then_some(evidence.waited.as_secs_f64().ceil() as u64),
        rate => failure.rate.to_string(),
        options => Which::BOTH.map(|which| code_span(&evidence.options(which))),
        sides => sides.iter().map(side).collect::<Vec<_>>(),
        system => code_span(&evidence.system),
        processor => code_span(&evidence.processor),
        elsewhere => evidence.findings.elsewhere.iter().map(|row| [code_span(&row.device.to_string()), cell(&row.optimised), cell(&row.unoptimised)]).collect::<Vec<_>>(),
        strays => strays.map(|row| code_span(&row.device.to_string())).collect::<Vec<_>>(),
        cures => evidence.helping_cures().into_iter().map(cure).collect::<Vec<_>>(),
        workaround => evidence.workaround(),
        working => evidence.working_sentence(),
        pass => evidence.pass_sentence(),
        pass_commands => evidence.pass_commands(),
        history => evidence.history(),
        compiler_files => evidence.findings.files.iter().map(|(name, _)| code_span(name)).collect::<Vec<_>>(),
        llvm => evidence.device.llvm_version(),
        is_cut_short => evidence.is_cut_short,
        no_cures => evidence.findings.cures.iter().filter(|cure| !cure.helps).map(|cure| &cure.what).collect::<Vec<_>>(),
        guard_verdict => evidence.guard_verdict(),
        is_guarded => evidence.status() != Status::Off && !failure.needs_no_kernel,
        is_launched => case.launch.call.is_some(),
        second_opinion => evidence.findings.second_opinion.as_deref().map(code_span),
        is_mismatch,
        reservations => evidence.reservations().iter().map(|line| code_span(line)).collect::<Vec<_>>(),
        repro_problem => evidence.repro.problem(),
        remains => evidence.remains().as_deref().map(code_span),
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
