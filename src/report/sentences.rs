//! The sentences that the terminal and the report share.

use super::{Evidence, Listing, SidesFacts};
use crate::case::Case;
use crate::check::Strictness;
use crate::launch::{Arg, Data};
use crate::oracle::{Blame, Difference, Differences, Failure, Status};
use crate::plural::counted;
use crate::source::LineMap;
use crate::syntax::Kind;

pub(super) const SHOWN_DIFFERENCES: usize = 4;

/// `out[3]`, `out[3].s1`, or a byte offset within a struct.
pub(super) fn place(case: &Case, difference: &Difference) -> String {
    let Some(element) = case.launch.args()[difference.arg].data().map(|data| &data.element) else {
        return String::new();
    };
    let index = difference.component.offset / element.size();
    let within = difference.component.offset % element.size();
    let part = match element.number() {
        Some(number) if number.is_vector() => format!(".s{:x}", within / number.scalar.size()),
        Some(_) => String::new(),
        None => format!(" at byte {within}"),
    };
    format!("{}[{index}]{part}", case.argument_name(difference.arg))
}

pub(crate) fn difference_lines(case: &Case, differences: &Differences, [first, second]: [&str; 2]) -> Vec<String> {
    let line = |difference: &Difference| {
        let [a, b] = difference.values.map(|value| value.show(difference.component.scalar));
        let third = difference.expected.filter(|_| has_no_right_side(differences));
        let third = third
            .map(|(value, _)| format!(", interpreter {}", value.show(difference.component.scalar)))
            .unwrap_or_default();
        format!("{}: {first} {a}, {second} {b}{third}", place(case, difference))
    };
    let mut lines: Vec<String> = differences.sample.iter().take(SHOWN_DIFFERENCES).map(line).collect();
    lines.extend(
        differences.count.checked_sub(lines.len()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    let third = differences.expected_line.as_ref().filter(|_| has_no_right_side(differences));
    let third = third.map(|line| format!(", interpreter {line:?}")).unwrap_or_default();
    lines.extend(differences.printed.iter().map(|[a, b]| format!("printed: {first} {a:?}, {second} {b:?}{third}")));
    lines
}

pub(super) fn has_no_right_side(differences: &Differences) -> bool {
    matches!(differences.blame, Blame::Both | Blame::BothAlike)
}

/// Who says that the failing side is wrong, where that needs saying.
pub(super) fn witnesses(Failure { signature, pair, differences, .. }: &Failure, sides: &SidesFacts) -> Option<String> {
    if signature.is_mismatch() {
        let size = match differences.small_ulps() {
            Some(ulps) => format!(" The largest error is {}.", counted(ulps, "ULP")),
            None if differences.count > 0 && differences.largest_error.is_finite() => {
                format!(" The largest error is {}.", rounded(differences.largest_error))
            }
            None => String::new(),
        };
        return Some(blame_sentence(differences.blame, sides) + &size);
    }
    let other = pair.of(signature.side.other());
    let usual = match other.outputs() {
        Some(_) => "The other side finishes normally.",
        None => "Neither side finishes, but the interpreter does, and is the only witness.",
    };
    (signature.oracle.remark)(pair.of(signature.side), other).or(signature.needs_witness().then(|| usual.into()))
}

/// To three digits, unless it is a small whole number.
fn rounded(value: f64) -> String {
    if value.fract() == 0.0 && value < 1e6 { value.to_string() } else { format!("{value:.2e}") }
}

fn blame_sentence(blame: Blame, sides: &SidesFacts) -> String {
    match blame {
        Blame::One(wrong) if sides.of(wrong.other()).is_interpreter() => "The interpreter is the only witness.".into(),
        Blame::One(wrong) => format!("The interpreter agrees with the {} side.", wrong.other()),
        Blame::Both => "Each side differs from the interpreter in its own way, so no value is called expected.".into(),
        Blame::BothAlike if sides.is_about_optimisation() => {
            "It is wrong at both optimisation levels, and the interpreter is the only witness.".into()
        }
        Blame::BothAlike => "Both sides are wrong in the same way, and the interpreter is the only witness.".into(),
        Blame::Unknown => "No third opinion says which side is right.".into(),
    }
}

/// How the kernel was changed before it showed the failure.
pub(super) fn strictness_sentence(level: Strictness) -> &'static str {
    match level {
        Strictness::Precise => {
            "To tell this from rounding, the kernel was changed: contraction is off, `native_` functions are precise, and there is no fast math."
        }
        Strictness::Widened => {
            "To tell this from rounding, the kernel was changed: contraction and fast math are off, and inexact operations are made in a wider type."
        }
        Strictness::Alone => {
            "To tell this from rounding, the kernel was changed: contraction and fast math are off, inexact operations are made in a wider type, and one work-item runs."
        }
    }
}

fn data_in_brief(data: &Data) -> String {
    const SHOWN: usize = 8;
    let mut values: Vec<String> =
        data.components().take(SHOWN).map(|component| component.read(&data.bytes).show(component.scalar)).collect();
    let is_long = data.components().nth(SHOWN).is_some();
    if data.is_uniform() && values.len() > 1 {
        return format!("all {}", values[0]);
    }
    values.extend(is_long.then(|| "...".into()));
    if values.len() == 1 { values.remove(0) } else { format!("{{{}}}", values.join(", ")) }
}

/// The sizes, and then each argument.
pub(super) fn launch_lines(case: &Case) -> Vec<String> {
    let Some(call) = &case.launch.call else { return vec!["built, not launched".into()] };
    let sizes = [
        ("global", Some(&call.range.global)),
        ("local", call.range.local.as_ref()),
        ("offset", call.range.offset.as_ref()),
    ];
    let range: Vec<String> = sizes
        .into_iter()
        .filter_map(|(name, sizes)| Some(format!("{name} size {:?}", sizes?).replace("offset size", "offset")))
        .collect();
    let describe = |(index, arg): (usize, &Arg)| {
        let what = match arg {
            Arg::Memory(memory) => match &memory.image {
                Some(image) => format!(
                    "{} image {:?}, {} {}: {}",
                    image.shape().name,
                    image.size,
                    image.order().name,
                    image.channel().name,
                    data_in_brief(&memory.data)
                ),
                None => {
                    format!("{}[{}]: {}", memory.data.element.name(), memory.data.count(), data_in_brief(&memory.data))
                }
            },
            Arg::Value(data) => data_in_brief(data),
            Arg::Local(bytes) => format!("{bytes} bytes of local memory"),
            Arg::Sampler(sampler) => format!(
                "sampler: {}, {}, {}normalized",
                sampler.addressing().name,
                sampler.filter().name,
                if sampler.normalized { "" } else { "not " }
            ),
            Arg::Null => "null".into(),
            Arg::SameAs(owner) => format!("the same as {}", case.argument_name(*owner)),
        };
        format!("{} = {what}", case.argument_name(index))
    };
    [range.join(", ")].into_iter().chain(call.args.iter().enumerate().map(describe)).collect()
}

impl Evidence {
    /// Why this may not be a driver's bug.
    pub fn warning(&self) -> Option<&'static str> {
        let crashes_compiler = self.failure.signature.is_compiler_crash();
        Some(match self.status() {
            _ if self.is_contested() => {
                "Another vendor's device gives the same values, against the interpreter alone, so clreduce itself may be wrong."
            }
            Status::Clean => return None,
            Status::Off => "The kernel was not checked for undefined behaviour, so it may be at fault itself.",
            _ if crashes_compiler => {
                "The compiler crashes before any of the kernel runs, but the kernel is not known to be free of faults."
            }
            Status::Partial if self.failure.prediction.is_in_doubt() => {
                "The kernel could be checked only in part, so it may be at fault itself."
            }
            Status::Partial => "The kernel has a flaw of its own, though not one that explains the failure.",
            Status::Faulty => "The kernel has a fault of its own, so this may not be the driver's doing.",
        })
    }

    pub(super) fn guard_verdict(&self) -> &'static str {
        self.warning().unwrap_or("The interpreter found no fault in this kernel, which points to a bug in the driver.")
    }

    /// The faults that remain, and what could not be checked.
    pub(super) fn reservations(&self) -> Vec<String> {
        let listing = Listing { case: &self.case, map: &LineMap::of_text("reduced.cl", self.case.source()) };
        self.failure.prediction.findings().take(8).map(|finding| listing.summary(finding)).collect()
    }

    /// What a maintainer should know of the kernel: how it was changed, and what it promises the compiler.
    pub(super) fn remarks(&self) -> Vec<String> {
        const PROMISES: [&str; 8] = [
            "restrict",
            "nonnull",
            "aligned",
            "pure",
            "noreturn",
            "builtin_assume",
            "builtin_unreachable",
            "reqd_work_group_size",
        ];
        let tokens = || self.case.program().root().tokens();
        let promises: Vec<String> = PROMISES
            .iter()
            .filter_map(|promise| tokens().find(|token| token.trim_matches('_') == *promise))
            .map(|word| format!("`{word}`"))
            .collect();
        let promises = (!promises.is_empty())
            .then(|| format!("The reduction kept what the kernel promises the compiler: {}.", promises.join(", ")));
        self.strictness.map(|level| strictness_sentence(level).into()).into_iter().chain(promises).collect()
    }

    /// What anonymizing has left of the author's.
    pub(super) fn remains(&self) -> Option<String> {
        let kept = kept_sentence(self.kept.as_ref()?).map(|sentence| format!(" {sentence}")).unwrap_or_default();
        let numbers = self
            .case
            .program()
            .all(Kind::Literal)
            .filter(|literal| !literal.text().starts_with('"') && literal.value().is_none_or(|value| value > 2));
        let mut constants: Vec<&str> = numbers.map(|literal| literal.text()).collect();
        constants.sort_unstable();
        constants.dedup();
        let args = self
            .case
            .launch
            .args()
            .iter()
            .enumerate()
            .filter(|(_, arg)| arg.data().is_some_and(|data| !data.is_plain()));
        let data: Vec<String> = args.map(|(index, _)| self.case.argument_name(index)).collect();
        let list = |items: String| if items.is_empty() { "none".into() } else { items };
        Some(format!(
            "Names, comments and strings are replaced, and paths are left out.{kept} The code's shape remains, and these may come from the original. Constants: {}. Data in arguments: {}.",
            list(constants.join(", ")),
            list(data.join(", "))
        ))
    }
}

pub(crate) fn kept_sentence(kept: &[String]) -> Option<String> {
    (!kept.is_empty()).then(|| format!("The failure needs these, so they stay as they were: {}.", kept.join(", ")))
}

/// The result, for the end of a run.
pub(crate) fn terminal(evidence: &Evidence) -> String {
    let Evidence { case, failure, .. } = evidence;
    let mut lines = vec![case.source().to_owned()];
    lines.extend(launch_lines(case));
    lines.push(String::new());
    lines.push(format!("{}, in {}", failure.signature, failure.rate));
    lines.extend(
        difference_lines(case, &failure.differences, ["tested", "reference"])
            .into_iter()
            .map(|line| format!("  {line}")),
    );
    lines.extend(witnesses(failure, &evidence.sides).map(|line| format!("  {line}")));
    lines.extend(evidence.remarks().into_iter().map(|line| format!("  {line}")));
    lines.push(format!("guard: {}. {}", evidence.status(), evidence.guard_verdict()));
    lines.extend(evidence.reservations().into_iter().map(|line| format!("  {line}")));
    lines.extend(evidence.workaround().map(|workaround| format!("workaround: {workaround}")));
    lines.extend(
        evidence.pass_sentence().into_iter().chain(evidence.history()).map(|sentence| format!("cause: {sentence}")),
    );
    lines.extend(evidence.repro.problem().map(|why| format!("repro.c: {why}")));
    lines.extend(evidence.remains());
    lines.join("\n")
}
