//! Drops a build option.

use crate::launch::BuildOptions;
use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Trace, Value};

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let mut edits = Vec::new();
    for build in trace.calls.iter().filter(|call| call.builds() && call.arguments[3] != Value::Null) {
        let options = BuildOptions::parse(build.text(3));
        let fewer =
            options.each().map(|dropped| options.retaining(|own| *own != dropped)).filter(|rest| !rest.is_empty());
        let values = [Value::Null].into_iter().chain(fewer.map(|rest| Value::Text(rest.to_string())));
        edits.extend(values.map(|value| vec![TraceChange::Set(build.id, 3, value)]));
    }
    edits
}

#[test]
fn an_option_goes_with_its_value() {
    use super::testing::*;
    let fewer = variants(propose, &with_program("", "-D A=1 -w"));
    assert_eq!(fewer.iter().map(|variant| variant.calls[4].text(3)).collect::<Vec<_>>(), ["", "-w", "-D A=1"]);
}
