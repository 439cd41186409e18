//! The sentences on a failure's cause. They are Markdown, and read well in a terminal too.

use super::sentences::place;
use super::{Evidence, code_span};
use crate::cause::{Culprit, Cure, VersionHistory};
use crate::interpreter::show_item;
use crate::launch::BuildOptions;
use crate::oracle::without_folders;
use crate::sides::UNOPTIMISED;
use crate::syntax::Kind;
use crate::worker::{Fate, single_spaced};

const SHOWN_STEPS: usize = 6;
const SHOWN_FRAMES: usize = 8;

impl Evidence {
    /// What helps, the most useful first: what cures the original too, and of those a setting before an edit.
    pub(super) fn helping_cures(&self) -> Vec<&Cure> {
        let mut cures: Vec<&Cure> = self.findings.cures.iter().filter(|cure| cure.helps).collect();
        // Giving up the optimiser altogether costs the most.
        cures.sort_by_key(|cure| {
            (cure.cures_original != Some(true), cure.cures_original.is_some(), cure.what.contains(UNOPTIMISED))
        });
        cures
    }

    pub(super) fn workaround(&self) -> Option<String> {
        let cure = self.helping_cures().into_iter().find(|cure| cure.cures_original == Some(true))?;
        Some(format!("{}. It cures the original kernel too.", cure.what))
    }

    pub(super) fn pass_sentence(&self) -> Option<String> {
        Some(match self.findings.bisection.as_ref()? {
            Ok(Culprit { pass, number, .. }) => format!(
                "The first pass with which it shows is {}, number {number}. That need not be the faulty one.",
                code_span(pass)
            ),
            Err(why) => format!("No pass is named: {why}."),
        })
    }

    pub(super) fn pass_commands(&self) -> Vec<String> {
        let Some(Ok(Culprit { number, setting, .. })) = &self.findings.bisection else { return Vec::new() };
        [(number - 1, "fine"), (*number, "fails")]
            .map(|(limit, result)| format!("{setting}{limit} ./a.out  # {result}"))
            .into()
    }

    pub(super) fn history(&self) -> Option<String> {
        let is_unoptimised = BuildOptions::parse(&self.sides.of(self.failure.side()).options).has(UNOPTIMISED);
        let VersionHistory { last_good, first_bad, fixed_in } =
            VersionHistory::of(&self.findings.elsewhere, is_unoptimised)?;
        let came = last_good.map(|good| format!("last good {}, first bad {}", code_span(good), code_span(first_bad)));
        let parts: Vec<String> =
            came.into_iter().chain(fixed_in.map(|version| format!("fixed in {}", code_span(version)))).collect();
        Some(format!("Of the versions tried: {}.", parts.join("; ")))
    }

    pub(super) fn value_trace_sentence(&self) -> Option<String> {
        let value_trace = self.value_trace.as_ref()?;
        let wrong = self.failure.differences.sample.first()?;
        let mut shown = Vec::new();
        let mut steps = Vec::new();
        for &(id, value) in value_trace.steps.iter().rev() {
            let node = self.case.program().node(id);
            let is_telling = !matches!(node.kind(), Kind::Name | Kind::Parentheses) && !shown.contains(&node.text());
            if is_telling && shown.len() < SHOWN_STEPS {
                shown.push(node.text());
                steps.insert(
                    0,
                    format!("{} is {}", code_span(&single_spaced(node.text())), value.show(node.ty().scalar()?)),
                );
            }
        }
        let expected = wrong.expected.filter(|_| !steps.is_empty())?.0.show(wrong.component.scalar);
        Some(format!(
            "In work-item {}: {}; so {} is {expected}.",
            show_item(value_trace.item),
            steps.join(", "),
            code_span(&place(&self.case, wrong))
        ))
    }

    /// The driver's last words with their file, line and function, and then the stack.
    pub(super) fn crash_lines(&self) -> Vec<String> {
        let outcome = self.failure.pair.of(self.failure.side());
        let Fate::Crashed { frames, .. } = &outcome.fate else { return Vec::new() };
        // C's `assert` starts with the program's name, which is ours.
        let assertion = regex::regex!(r"(?m)^(?:[^\s:]+: )?(\S+:\d+: .*Assertion .*|UNREACHABLE executed at .*)$")
            .captures_iter(&outcome.diagnostics)
            .last();
        let assertion = assertion.map(|found| without_folders(&found[1]));
        let frame = |(index, frame): (usize, &String)| {
            let (place, symbol) = frame.split_once('\t').unwrap_or((frame, ""));
            let function = cpp_demangle::Symbol::new(symbol)
                .ok()
                .and_then(|symbol| symbol.demangle().ok())
                .unwrap_or(symbol.into());
            format!("#{index} {place} {}", function.split('(').next().unwrap_or_default()).trim_end().to_owned()
        };
        let own = frames.iter().skip_while(|frame| frame.starts_with("libc.") || frame.starts_with("libpthread"));
        assertion.into_iter().chain(own.take(SHOWN_FRAMES).enumerate().map(frame)).collect()
    }
}
