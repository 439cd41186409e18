//! Makes the whole kernel one call of a function, on the arguments that it was seen to get.
//!
//! Where the bug lies in a helper, this drops all that leads to the call. It also drops what the wrong value goes on to
//! steer, which is often what makes a failure come and go.
//!
//! … `t = f(x, &y);` … → `kernel void k(global int *a, global int *b, global int *out) {
//! int i = get_global_id(0); int b2 = b[i]; out[i] = f(a[i], &b2); b[i] = b2; }`

use std::collections::HashSet;

use crate::case::Edit;
use crate::launch::{Data, Element};
use crate::passes::Subject;
use crate::passes::rewrite::relaunch;
use crate::syntax::{Node, Number, Type, free_name};

/// The other passes are as quick on a kernel this small.
const MIN_TOKENS: usize = 300;
/// A full group of the widest vectors, so that a compiler treats the calls as it would in a real launch.
const GROUP: usize = 64;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let tokens = subject.program.tokens().len();
    let Some(kernel) = subject.kernel.filter(|_| tokens > MIN_TOKENS) else { return Vec::new() };
    let with_callees =
        |function: Node| function.reachable_functions().into_iter().map(Node::token_count).sum::<usize>();
    let helpers = kernel.reachable_functions().into_iter().skip(1).map(|helper| (with_callees(helper), helper));
    // The new kernel and its data are a setback, which only a large gain makes up for.
    let mut helpers = Vec::from_iter(helpers.filter(|(kept, _)| kept * 2 < tokens));
    // The largest is the likeliest to hold the bug, itself or in a callee.
    helpers.sort_by_key(|(kept, _)| std::cmp::Reverse(*kept));
    helpers.into_iter().filter_map(|(_, helper)| calling(subject, kernel, helper)).collect()
}

/// The new kernel, as far as it is written.
#[derive(Default)]
struct Caller {
    names: HashSet<String>,
    parameters: Vec<String>,
    buffers: Vec<Data>,
    before: String,
    arguments: Vec<String>,
    after: String,
}

fn calling(subject: &Subject, kernel: Node, function: Node) -> Option<Edit> {
    let parameters = function.parameters();
    let columns = parameters.iter().map(|parameter| subject.seen.arguments.get(&parameter.id()));
    let columns: Vec<&Vec<Vec<u8>>> = columns.collect::<Option<_>>()?;
    let calls = distinct_calls(&columns)?;
    let name = function.declared().next()?.name;

    let mut caller = Caller { names: [name.text().into()].into(), ..Caller::default() };
    let item = caller.new_name("i");
    for (parameter, column) in parameters.iter().zip(columns) {
        let values: Vec<&[u8]> = calls.iter().map(|&call| column[call].as_slice()).collect();
        caller.pass(*parameter, &values, &item)?;
    }
    let mut call = format!("{}({})", name.text(), caller.arguments.join(", "));
    if let Some(result) = function.result_type().number() {
        let out = caller.add_buffer("out", result, vec![0; calls.len() * result.size()]);
        call = format!("{out}[{item}] = {call}");
    }

    let Caller { parameters, buffers, before, after, .. } = caller;
    let source = format!(
        "kernel void {}({}) {{ int {item} = get_global_id(0); {before} {call}; {after} }}",
        subject.launch.call.as_ref()?.kernel,
        parameters.join(", ")
    );
    let edit = Edit::new().replace(kernel.span(), source).relying_on(name.span()).moved().made_from(name.span());
    Some(edit.and(relaunch(subject, buffers, calls.len(), GROUP)))
}

/// The indices of the calls that differ, repeated to fill whole groups.
fn distinct_calls(columns: &[&Vec<Vec<u8>>]) -> Option<Vec<usize>> {
    let mut seen = HashSet::new();
    let is_new = |call: &usize| seen.insert(Vec::from_iter(columns.iter().map(|column| &column[*call])));
    let distinct: Vec<usize> = (0..columns.iter().map(|column| column.len()).min()?).filter(is_new).collect();
    Some(distinct.iter().copied().cycle().take(distinct.len().next_multiple_of(GROUP)).collect())
}

impl Caller {
    /// Gives each work-item one of the `values`. A pointer gets a private copy of what it pointed to.
    fn pass(&mut self, parameter: Node, values: &[&[u8]], item: &str) -> Option<()> {
        let stem = parameter.declared_symbol().map_or("unnamed", |symbol| symbol.name());
        let number = match parameter.ty() {
            Type::Pointer(target, _) => target.number().filter(|_| **target != Type::Bool)?,
            other => other.number()?,
        };
        let size = number.size();
        let count = values.iter().map(|value| value.len().div_ceil(size)).max()?;
        if values.iter().any(|value| value.is_empty()) {
            return None;
        }
        let padded =
            values.iter().flat_map(|value| value.iter().copied().chain(std::iter::repeat(0)).take(count * size));
        let name = self.add_buffer(stem, number, padded.collect());

        let Type::Pointer(_, qualifiers) = parameter.ty() else {
            self.arguments.push(format!("{name}[{item}]"));
            return Some(());
        };
        let copy = self.new_name(stem);
        let copy_back = if count == 1 {
            self.before += &format!("{number} {copy} = {name}[{item}];");
            self.arguments.push(format!("&{copy}"));
            format!("{name}[{item}] = {copy};")
        } else {
            let index = self.new_name("k");
            let each = format!("for (int {index} = 0; {index} < {count}; {index}++)");
            let stored = format!("{name}[{item} * {count} + {index}]");
            self.before += &format!("{number} {copy}[{count}]; {each} {copy}[{index}] = {stored};");
            self.arguments.push(copy.clone());
            format!("{each} {stored} = {copy}[{index}];")
        };
        self.after.extend((!qualifiers.is_const).then_some(copy_back));
        Some(())
    }

    /// Gives its name.
    fn add_buffer(&mut self, stem: &str, number: Number, bytes: Vec<u8>) -> String {
        let name = self.new_name(stem);
        self.parameters.push(format!("global {number} *{name}"));
        self.buffers.push(Data { element: Element::Number(number), bytes: bytes.into() });
        name
    }

    fn new_name(&mut self, stem: &str) -> String {
        let name = free_name(stem, |name| self.names.contains(name));
        self.names.insert(name.clone());
        name
    }
}

#[test]
fn gives_a_function_what_it_was_given() {
    use crate::passes::testing::*;
    let helpers = "bool f(short3 v, int *p, const char *t) { *p += v.z + t[1]; return 1; } void g(global int *o) {}";
    let body = format!("{} char t[2]; f(n, &n, t); g(o);", "n += 0;".repeat(80));
    let before = case(&format!("{helpers} {}", in_kernel(&body)), LAUNCH);
    let vectors = vec![vec![0; 6], vec![0; 6], vec![1, 0, 2, 0, 3, 0]];
    let given = [vectors, vec![vec![5, 0, 0, 0]; 3], vec![vec![8, 9]; 3], vec![Vec::new()]];
    let parameters = before.program().all(crate::syntax::Kind::Parameter).map(Node::id);
    let seen = crate::case::Observations { arguments: parameters.zip(given).collect(), ..Default::default() };
    let results = results(propose, &before, &seen);
    assert_eq!(results.len(), 1, "global memory is not copied");
    let caller = "kernel void k(global short3 *v, global int *p, global char *t, global uchar *out) {
        int i = get_global_id(0);
        int p2 = p[i];
        char t2[2];
        for (int k = 0; k < 2; k++) t2[k] = t[i * 2 + k];
        out[i] = f(v[i], &p2, t2);
        p[i] = p2;
    }";
    let after = find(results, &format!("{helpers} {caller}"));
    let start = |arg: usize, count| after.launch.args()[arg].data().unwrap().bytes[..count].to_vec();
    assert_eq!(after.launch.items(), GROUP);
    assert_eq!(start(0, 16), [0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2, 0, 3, 0, 0, 0]);
    assert_eq!((start(1, 8), start(2, 4)), (vec![5, 0, 0, 0, 5, 0, 0, 0], vec![8, 9, 8, 9]));
}

#[test]
fn gives_no_name_twice() {
    use crate::passes::testing::*;
    let helper = "float f(int f, float *out, const int *i) { return f; }";
    let before = case(&format!("{helper} {}", in_kernel(&format!("{} f(n, 0, 0);", "n += 0;".repeat(80)))), LAUNCH);
    let parameters = before.program().all(crate::syntax::Kind::Parameter);
    let arguments = parameters.map(|parameter| (parameter.id(), vec![vec![0; 4]])).collect();
    let caller = "kernel void k(global int *f2, global float *out, global int *i2, global float *out3) {
        int i = get_global_id(0);
        float out2 = out[i];
        int i3 = i2[i];
        out3[i] = f(f2[i], &out2, &i3);
        out[i] = out2;
    }";
    let seen = crate::case::Observations { arguments, ..Default::default() };
    find(results(propose, &before, &seen), &format!("{helper} {caller}"));
}
