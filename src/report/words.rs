//! The sentences that the terminal and the report share.

use super::Evidence;
use crate::case::Case;
use crate::launch::{Arg, Data};
use crate::oracle::guard::Status;
use crate::oracle::{Difference, Differences, Oracle, Which};
use crate::source::LineMap;
use crate::syntax::Kind;

pub(super) const SHOWN_DIFFERENCES: usize = 6;

pub(crate) fn argument_name(case: &Case, arg: usize) -> String {
    let parameter = case.kernel().and_then(|kernel| kernel.parameters().get(arg)?.declared().next());
    parameter.map_or(format!("arg{arg}"), |parameter| parameter.name.text().into())
}

/// `out[3]`, `out[3].s1`, or a byte offset within a struct.
pub(super) fn place(case: &Case, difference: &Difference) -> String {
    let Some(element) = case.launch.args()[difference.arg].data().map(|data| &data.element) else {
        return String::new();
    };
    let (index, within) = (difference.component.offset / element.size(), difference.component.offset % element.size());
    let part = match element.number() {
        Some(number) if number.is_vector() => format!(".s{:x}", within / number.scalar.size()),
        Some(_) => String::new(),
        None => format!(" at byte {within}"),
    };
    format!("{}[{index}]{part}", argument_name(case, difference.arg))
}

pub(crate) fn difference_lines(case: &Case, differences: &Differences, [first, second]: [&str; 2]) -> Vec<String> {
    let line = |difference: &Difference| {
        let [a, b] = difference.values.map(|value| value.show(difference.component.scalar));
        format!("{}: {first} {a}, {second} {b}", place(case, difference))
    };
    let mut lines: Vec<String> = differences.sample.iter().take(SHOWN_DIFFERENCES).map(line).collect();
    lines.extend(
        differences.count.checked_sub(lines.len()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    lines.extend(differences.printed.iter().map(|[a, b]| format!("printed: {first} {a:?}, {second} {b:?}")));
    lines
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
            Arg::SameAs(owner) => format!("the same as {}", argument_name(case, *owner)),
        };
        format!("{} = {what}", argument_name(case, index))
    };
    [range.join(", ")].into_iter().chain(call.args.iter().enumerate().map(describe)).collect()
}

impl Evidence {
    /// What tells the two sides apart, as short as it can be.
    pub(super) fn labels(&self) -> [String; 2] {
        Which::BOTH.map(|which| match self.side(which).options.as_str() {
            _ if !self.is_one_device() => which.to_string(),
            "" => "default options".into(),
            options => options.into(),
        })
    }

    pub(super) fn guard_verdict(&self) -> &'static str {
        match self.status() {
            _ if self.failure.needs_no_kernel => {
                "No kernel code is involved, so the fault lies in the driver or its installation."
            }
            Status::Clean => "The checks found no fault in this kernel, which points to a bug in the driver.",
            Status::Off => "The kernel was not checked for undefined behaviour, so it may be at fault itself.",
            _ if self.failure.signature.is_in_compiler() && self.failure.signature.oracle == Oracle::Crash => {
                "The compiler crashes before any of the kernel runs, but the kernel is not known to be free of faults."
            }
            Status::Partial => "The kernel could be checked only in part, so it may be at fault itself.",
            Status::Faulty => "The kernel has a fault of its own, so this may not be the driver's doing.",
        }
    }

    /// The faults that remain, and what could not be checked.
    pub(super) fn reservations(&self) -> Vec<String> {
        let (inspection, map) = (&self.failure.inspection, LineMap::of_file("reduced.cl".into()));
        let all = inspection.faults.iter().map(|fault| fault.describe(&map)).chain(inspection.reservations(&map));
        all.filter(|_| !self.failure.needs_no_kernel).take(8).collect()
    }

    /// What anonymizing has left of the author's.
    pub(super) fn remains(&self) -> String {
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
        let data: Vec<String> = args.map(|(index, _)| argument_name(&self.case, index)).collect();
        let list = |items: String| if items.is_empty() { "none".into() } else { items };
        format!(
            "Names, comments and strings are replaced. The code's shape remains, and these may come from the original. Constants: {}. Data in arguments: {}.",
            list(constants.join(", ")),
            list(data.join(", "))
        )
    }
}

/// The result, for the end of a run.
pub(crate) fn terminal(evidence: &Evidence) -> String {
    let Evidence { case, failure, .. } = evidence;
    let mut lines = Vec::new();
    if failure.needs_no_kernel {
        lines.push("This failure needs no kernel.".into());
    } else {
        lines.push(case.source().to_owned());
        lines.extend(launch_lines(case));
        lines.push(String::new());
    }
    lines.push(format!("{}, in {}", failure.signature, failure.rate));
    lines.extend(
        difference_lines(case, &failure.differences, ["tested", "reference"])
            .into_iter()
            .map(|line| format!("  {line}")),
    );
    lines.extend(evidence.right_side().map(|side| format!("  Oclgrind agrees with the {side} side.")));
    lines.push(format!("guard: {}. {}", evidence.status(), evidence.guard_verdict()));
    lines.extend(evidence.reservations().into_iter().map(|line| format!("  {line}")));
    lines.extend(evidence.repro.problem().map(|why| format!("repro.c: {why}")));
    lines.extend(evidence.is_anonymous.then(|| evidence.remains()));
    lines.join("\n")
}
