//! The result as a test for piglit's `cl-program-tester`, for a vendor's own suite.
//!
//! That format has no structs by value, no shared buffers and only 8 bytes of local memory for an argument. Its
//! tolerances are not in ulps as OpenCL has them, so only exact values are checked.

use super::Evidence;
use super::c_text::comment;
use crate::interpreter::OutputMemory;
use crate::launch::{Arg, Call, Data, Element};
use crate::oracle::Status;
use crate::syntax::Scalar;
use crate::worker::Phase;

/// In one buffer. The runner matches each list with a regular expression.
const MAX_VALUES: usize = 4096;
/// A null buffer gives a `local` parameter as many bytes as a handle has.
const LOCAL_BYTES: usize = 8;

/// `None` if the format cannot hold the case, or its test would not be known to be right.
pub(super) fn test(evidence: &Evidence) -> Option<String> {
    let Evidence { case, failure, sides, .. } = evidence;
    let signature = &failure.signature;
    let side = sides.of(failure.side());
    let options = sides.options(failure.side(), case);
    let is_plain =
        !options.contains(['#', '\\', '\n']) && ![&options, case.source()].iter().any(|text| text.contains("!*/"));
    if !is_plain || evidence.status() != Status::Clean || signature.oracle.is_relative {
        return None;
    }
    let mut lines =
        vec!["/*!".to_owned(), "[config]".into(), format!("name: {}", comment(&signature.oracle.to_string()))];
    lines.extend(
        side.env.iter().map(|(key, value)| format!("# The failure needs {}.", comment(&format!("{key}={value}")))),
    );
    lines.extend((!options.is_empty()).then(|| format!("build_options: {options}")));
    if let Some(call) = case.launch.call.as_ref().filter(|_| signature.phase > Phase::Build) {
        lines.extend(launch(call)?);
        let outputs = failure.prediction.outputs()?.memories.iter().zip(&call.args).enumerate();
        let checked: Vec<(usize, String)> = outputs
            .filter_map(|(index, (output, arg))| Some((index, expected(output.as_ref()?, arg.data()?)?)))
            .collect();
        let shows = failure.differences.sample.iter().any(|wrong| checked.iter().any(|(index, _)| *index == wrong.arg));
        (shows || !signature.is_mismatch()).then_some(())?;
        lines.extend(checked.into_iter().map(|(index, values)| format!("arg_out: {index} {values}")));
    }
    Some(format!("{}\n!*/\n\n{}", lines.join("\n"), case.source()))
}

fn launch(Call { kernel, range, args }: &Call) -> Option<Vec<String>> {
    let sizes =
        |sizes: &[usize]| (0..3).map(|axis| sizes.get(axis).unwrap_or(&0).to_string()).collect::<Vec<_>>().join(" ");
    let mut lines = vec![
        String::new(),
        "[test]".into(),
        format!("kernel_name: {kernel}"),
        format!("dimensions: {}", range.global.len()),
        format!("global_size: {}", sizes(&range.global)),
        format!("local_size: {}", range.local.as_deref().map_or("NULL".into(), sizes)),
    ];
    lines.extend(range.offset.as_deref().map(|offset| format!("global_offset: {}", sizes(offset))));
    for (index, arg) in args.iter().enumerate() {
        let given = match arg {
            Arg::Memory(memory) if memory.image.is_none() => buffer(&memory.data)?,
            Arg::Value(data) => {
                let number = data.element.number()?;
                let (scalar, values) = listed(data);
                let lanes = if number.lanes > 1 { number.lanes.to_string() } else { String::new() };
                format!("{}{lanes} {}", scalar.name(), values[..number.lanes].join(" "))
            }
            Arg::Null | Arg::Local(..=LOCAL_BYTES) => "buffer int[1] NULL".into(),
            _ => return None,
        };
        lines.push(format!("arg_in: {index} {given}"));
    }
    Some(lines)
}

fn expected(output: &OutputMemory, input: &Data) -> Option<String> {
    (output.is_written() && output.uncertain().next().is_none())
        .then(|| buffer(&input.with_bytes(output.bytes().to_vec())))?
}

fn buffer(data: &Data) -> Option<String> {
    let (scalar, values) = listed(data);
    let list = match values.iter().all(|value| *value == values[0]) && values.len() > 1 {
        true => format!("repeat {}", values[0]),
        false => (values.len() <= MAX_VALUES).then(|| values.join(" "))?,
    };
    Some(format!("buffer {}[{}] {list}", scalar.name(), values.len()))
}

/// The runner only copies and compares them. So floats go by their bits, which is exact, and structs by their bytes.
fn listed(data: &Data) -> (Scalar, Vec<String>) {
    let own = data.element.number().map_or(Scalar::Uchar, |number| number.scalar);
    let scalar = if own.is_float() { Scalar::integer(own.size(), false) } else { own };
    let flat = Data { element: Element::Number(scalar.into()), bytes: data.bytes.clone() };
    let show = |value: crate::launch::Value| {
        if own.is_float() { format!("{:#x}", value.bits(scalar)) } else { value.show(scalar) }
    };
    (scalar, flat.values().map(show).collect())
}
