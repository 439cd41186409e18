//! `report.md`. Whatever comes from the user or the driver goes in as code, where it cannot be markup.

use minijinja::context;

use super::Evidence;
use super::markup::{code_block, code_span};
use super::render::render;
use super::sentences::{SHOWN_DIFFERENCES, has_no_right_side, launch_lines, place, witnesses};
use crate::cause::{Behaviour, Cure};
use crate::launch::Value;
use crate::oracle::{Blame, Headline, Signature, Status, Which};
use crate::plural::counted;

/// A longer kernel is left to the attachment.
const MAX_LINES: usize = 80;

fn title(evidence: &Evidence) -> String {
    let Signature { oracle, phase, cause, .. } = &evidence.failure.signature;
    let symptom = (oracle.title)(&Headline {
        phase: *phase,
        cause,
        blame: evidence.failure.differences.blame,
        is_about_optimisation: evidence.sides.is_about_optimisation(),
        is_sure: evidence.warning().is_none(),
    });
    let side = evidence.sides.of(evidence.failure.side());
    let size = evidence.failure.differences.small_ulps().map(|ulps| format!(", by {},", counted(ulps, "ULP")));
    format!(
        "{symptom}{} on {}",
        size.unwrap_or_default(),
        code_span(&format!("{} {}", side.platform, side.driver_version))
    )
}

pub(super) fn report(evidence: &Evidence) -> anyhow::Result<String> {
    let Evidence { case, failure, .. } = evidence;
    let is_mismatch = failure.signature.is_mismatch();
    let labels = evidence.sides.labels();
    let blame = failure.differences.blame;
    let has_third = has_no_right_side(&failure.differences);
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
    let no_cure = |cure: &Cure| {
        format!(
            "{}{}",
            cure.what,
            if cure.cures_original == Some(true) { " (though it cures the original kernel)" } else { "" }
        )
    };
    let signature =
        [failure.signature.to_string()].into_iter().chain(evidence.crash_lines()).collect::<Vec<_>>().join("\n");
    let sides = if evidence.sides.is_one_device() { &Which::BOTH[..1] } else { &Which::BOTH[..] };
    let side = |&which: &Which| {
        let facts = evidence.sides.of(which);
        let env: Vec<String> = facts.env.iter().map(|(key, value)| format!("{key}={value}")).collect();
        context! {
            title => if evidence.sides.is_one_device() { "Device".into() } else { format!("The {which} device") },
            device => code_span(&facts.device),
            driver => code_span(&format!("{}, {}, {}", facts.platform, facts.driver_version, facts.opencl_version)),
            env => (!env.is_empty()).then(|| code_span(&env.join(" "))),
            is_remote => facts.runner.is_some(),
        }
    };
    let values = context! {
                title => title(evidence),
                kernel => (case.source().lines().count() <= MAX_LINES).then(|| code_block("c", case.source())),
                launch => code_block("text", &launch_lines(case).join("\n")),
                headings => Which::BOTH.map(heading).into_iter().chain(third_heading).collect::<Vec<_>>(),
                warning => evidence.warning(),
                values => values.chain(printed).collect::<Vec<_>>(),
                more_values => failure.differences.count.saturating_sub(SHOWN_DIFFERENCES),
                witnesses => witnesses(failure, &evidence.sides),
        remarks => evidence.remarks(),
                signature => (!is_mismatch).then(|| code_block("text", &signature)),
                hang_seconds => evidence.waited.filter(|_| !failure.signature.oracle.is_relative).map(|time| time.as_secs_f64().ceil() as u64),
                rate => failure.rate.to_string(),
                options => Which::BOTH.map(|which| code_span(&evidence.sides.options(which, case))),
                sides => sides.iter().map(side).collect::<Vec<_>>(),
                has_piglit_test => super::piglit::test(evidence).is_some(),
    system => code_span(&crate::os::system_name()),
                processor => code_span(&crate::os::processor_name()),
                elsewhere => evidence.findings.elsewhere.iter().map(|row| [code_span(&row.device.to_string()), cell(&row.optimised), cell(&row.unoptimised)]).collect::<Vec<_>>(),
                strays => strays.map(|row| code_span(&row.device.to_string())).collect::<Vec<_>>(),
                cures => evidence.helping_cures().into_iter().map(cure).collect::<Vec<_>>(),
                workaround => evidence.workaround(),
                value_trace => evidence.value_trace_sentence(),
                pass => evidence.pass_sentence(),
                pass_commands => evidence.pass_commands(),
                history => evidence.history(),
                compiler_files => evidence.findings.files.iter().map(|(name, _)| code_span(name)).collect::<Vec<_>>(),
                has_files_of_pass => evidence.findings.files.iter().any(|(name, _)| name.starts_with("before/")),
                llvm => evidence.device.llvm_version(),
                is_cut_short => evidence.is_cut_short,
                no_cures => evidence.findings.cures.iter().filter(|cure| !cure.helps).map(no_cure).collect::<Vec<_>>(),
                guard_verdict => evidence.guard_verdict(),
                is_guarded => evidence.status() != Status::Off,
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
