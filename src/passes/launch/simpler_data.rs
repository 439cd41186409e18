//! Makes an argument's data plainer, and its description one that other tools can read.
//!
//! `values = [467650514, 13, 12, …]` → zeros, ones, `"iota"`, one of its values, or half of them

use crate::case::{Change, Edit};
use crate::launch::{Arg, Data, Element, Value};
use crate::passes::Subject;
use crate::syntax::Scalar;

/// Each candidate is a copy, so data that is larger waits until it has been shortened.
const MAX_BYTES: usize = 4 << 20;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits: Vec<(usize, Edit)> = Vec::new();
    for (index, arg) in subject.launch.args().iter().enumerate() {
        let simpler: Vec<Arg> = match arg {
            Arg::SameAs(owner) => vec![subject.launch.args()[*owner].clone()],
            Arg::Null => vec![Arg::buffer(Data::filled(Element::Number(Scalar::Int.into()), 1, Value::Integer(0)))],
            _ => arg.data().map(plainer).unwrap_or_default().into_iter().map(|data| arg.with_data(data)).collect(),
        };
        edits.extend(simpler.into_iter().map(|arg| Edit::new().change(Change::SetArg(index, arg))).enumerate());
    }
    edits.sort_by_key(|(rank, _)| *rank);
    edits.into_iter().map(|(_, edit)| edit).collect()
}

fn plainer(data: &Data) -> Vec<Data> {
    let filled = |value| Data::filled(data.element.clone(), data.count(), value);
    let mut forms = vec![filled(Value::Integer(0))];
    if data.bytes.len() <= MAX_BYTES {
        forms.extend([filled(Value::Integer(1)), Data::iota(data.element.clone(), data.count())]);
        let set: Vec<usize> =
            data.values().enumerate().filter(|(_, value)| value.as_float() != 0.0).map(|(index, _)| index).collect();
        let values: Vec<Value> = data.values().collect();
        forms.extend(set.first().map(|&first| filled(values[first])));
        for half in set.chunks(set.len().div_ceil(2).max(1)) {
            let is_cleared = |index: usize| half.binary_search(&index).is_ok();
            forms.push(Data::generate(data.element.clone(), data.count(), |index, _| {
                if is_cleared(index) { Value::Integer(0) } else { values[index] }
            }));
        }
    }
    forms.retain(|form| form.intricacy() < data.intricacy());
    forms
}

#[test]
fn offers_only_plainer_data() {
    use crate::passes::testing::*;
    let results = results(propose, &case(&in_kernel(""), LAUNCH), &Default::default());
    let buffers: Vec<Vec<f64>> = results
        .iter()
        .map(|case| case.launch.args()[0].data().unwrap().values().map(Value::as_float).collect())
        .collect();
    for wanted in [[0.0; 4], [0.0, 1.0, 2.0, 3.0], [7.0; 4], [0.0, 0.0, 9.0, 5.0]] {
        assert!(buffers.contains(&wanted.to_vec()), "{wanted:?}");
    }
    assert!(plainer(&Data::filled(Element::Number(Scalar::Int.into()), 4, Value::Integer(0))).is_empty());
}
