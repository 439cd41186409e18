//! Makes the whole kernel one of the operations that led to a wrong value, on the operands that it had there.
//!
//! Many bugs lie in one built-in, and then this one edit does the work of hundreds.
//!
//! … `t = mad_sat(x, y, 0L) + z;` … → `kernel void k(global long *out, global long *a, global long *b) {
//! int i = get_global_id(0); out[i] = mad_sat(a[i], b[i], 0L); }`

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::case::Edit;
use crate::launch::{Data, Element, Value};
use crate::passes::Subject;
use crate::passes::rewrite::relaunch;
use crate::syntax::{Kind, Node, Scalar, builtins};

/// The other passes are as quick on a kernel this small.
const MIN_TOKENS: usize = 120;
const MAX_ROWS: usize = 4096;
const NAMES: [&str; 3] = ["a", "b", "c"];

/// An operation's text, and the types of its result and of its operands that are not constant.
type Form = (String, Scalar, Vec<Scalar>);

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let value_trace = subject.seen.value_trace.as_ref().filter(|_| subject.program.tokens().len() > MIN_TOKENS);
    let mut latest = HashMap::new();
    let mut forms = HashMap::new();
    let mut seen = HashSet::new();
    // With the first operation of that form.
    let mut rows: BTreeMap<Form, (Node, Vec<Vec<Value>>)> = BTreeMap::new();
    for &(id, value) in value_trace.iter().flat_map(|value_trace| value_trace.steps.iter().chain(&value_trace.others)) {
        latest.insert(id, value);
        let Some((form, operands)) = forms.entry(id).or_insert_with(|| form_of(subject.program.node(id))) else {
            continue;
        };
        let row: Option<Vec<Value>> = operands.iter().map(|operand| latest.get(operand).copied()).collect();
        let (_, known) = rows.entry(form.clone()).or_insert_with(|| (subject.program.node(id), Vec::new()));
        known.extend(row.filter(|row| known.len() < MAX_ROWS && seen.insert(format!("{} {row:?}", form.0))));
    }
    rows.into_iter()
        .filter(|(_, (_, rows))| !rows.is_empty())
        .filter_map(|(form, (first, rows))| Some(kernel_of(subject, form, &rows)?.made_from(first.span())))
        .collect()
}

/// With the ids of those operands. Only calls and divisions are intricate enough to go wrong alone.
fn form_of(node: Node) -> Option<(Form, Vec<usize>)> {
    let is_query = |name: &str| name.starts_with("get_") || builtins::synchronises(name);
    let parts: Vec<Node> = match node.kind() {
        Kind::Call if !is_query(node.builtin()?) => node.arguments().collect(),
        Kind::Binary if matches!(node.operator(), "/" | "%") => node.children().collect(),
        _ => return None,
    };
    let mut texts = Vec::new();
    let mut types = Vec::new();
    let mut operands = Vec::new();
    for part in parts.into_iter().map(Node::without_parentheses) {
        let scalar = part.ty().scalar()?;
        match part.value() {
            _ if part.kind() == Kind::Literal => texts.push(part.text().to_owned()),
            Some(constant) => texts.push(Value::Integer(constant).literal(scalar.into())?),
            None => {
                texts.push(format!("{}[i]", NAMES.get(operands.len())?));
                types.push(scalar);
                operands.push(part.id());
            }
        }
    }
    let text = node
        .builtin()
        .map_or_else(|| texts.join(&format!(" {} ", node.operator())), |name| format!("{name}({})", texts.join(", ")));
    Some(((text, node.ty().scalar()?, types), operands)).filter(|(_, operands)| !operands.is_empty())
}

fn kernel_of(subject: &Subject, (text, result, types): Form, rows: &[Vec<Value>]) -> Option<Edit> {
    let parameters: String =
        types.iter().zip(NAMES).map(|(scalar, name)| format!(", global {} *{name}", scalar.name())).collect();
    let name = &subject.launch.call.as_ref()?.kernel;
    let source = format!(
        "kernel void {name}(global {} *out{parameters}) {{ int i = get_global_id(0); out[i] = {text}; }}",
        result.name()
    );
    let buffer = |scalar: Scalar, value: &dyn Fn(usize) -> Value| {
        Data::generate(Element::Number(scalar.into()), rows.len(), |row, _| value(row))
    };
    let inputs = types.iter().enumerate().map(|(column, &scalar)| buffer(scalar, &|row| rows[row][column]));
    let buffers = [buffer(result, &|_| Value::Integer(0))].into_iter().chain(inputs);
    let edit = Edit::new().replace(0..subject.program.source().len(), source).moved();
    Some(edit.and(relaunch(subject, buffers, rows.len(), 1)))
}

#[test]
fn gives_each_operation_the_operands_that_it_had() {
    use crate::passes::testing::*;
    let before = case(&in_kernel(&format!("{} *o = rotate(n, 3) + 1;", "n++;".repeat(40))), LAUNCH).into_original();
    let call = before.program().all(Kind::Call).next().unwrap();
    let steps = [7, 9, 7]
        .into_iter()
        .flat_map(|n| [(call.arguments().next().unwrap().id(), Value::Integer(n)), (call.id(), Value::Integer(0))]);
    let seen = crate::case::Observations {
        value_trace: Some(crate::case::ValueTrace { steps: steps.collect(), ..Default::default() }),
        ..Default::default()
    };
    let after = find(
        results(propose, &before, &seen),
        "kernel void k(global int *out, global int *a) { int i = get_global_id(0); out[i] = rotate(a[i], 3); }",
    );
    assert_eq!((after.launch.items(), after.launch.args().len()), (2, 2));
    assert_eq!(*after.launch.args()[1].data().unwrap().bytes, [7, 0, 0, 0, 9, 0, 0, 0]);
    let start_of = |origin: Option<usize>| before.program().tokens()[origin.unwrap()].start;
    assert!(after.origins().all(|origin| call.span().contains(&start_of(origin))));
    assert!(results(propose, &before, &Default::default()).is_empty());
}
