//! Gives a name to an id that the kernel asks for more than once, as people write it.
//!
//! `o[get_global_id(0)] = (int)get_global_id(0);` → `int i = get_global_id(0); o[i] = (int)i;`

use std::collections::BTreeMap;

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let Some(body) = subject.kernel.and_then(|kernel| kernel.child(Role::Body)) else { return Vec::new() };
    let is_query = |call: &Node| call.is_query() && call.arguments().all(|argument| argument.kind() == Kind::Literal);
    let mut alike: BTreeMap<String, Vec<Node>> = BTreeMap::new();
    body.all(Kind::Call).filter(is_query).for_each(|call| alike.entry(call.tokens().collect()).or_default().push(call));
    let name = subject.program.unused_name("i");
    let named = |(text, calls): (String, Vec<Node>)| {
        let declaration = Edit::new().insert(body.span().start + 1, format!(" int {name} = {text};"));
        // Two of these at once would give two variables one name.
        let declaration = declaration.replace(body.span().start..body.span().start + 1, "{").moved();
        calls.iter().fold(declaration, |edit, call| edit.replace(call.span(), &name))
    };
    alike.into_iter().filter(|(_, calls)| calls.len() > 1).map(named).collect()
}

#[test]
fn needs_a_repeat() {
    use crate::passes::testing::*;
    let named = |body: &str| results(propose, &case(&in_kernel(body), LAUNCH), &Default::default());
    find(named("o[get_global_id(0)] = get_global_id(0);"), &in_kernel("int i = get_global_id(0); o[i] = i;"));
    assert!(named("o[get_global_id(0)] = get_global_id(1) + get_local_id(n) + get_local_id(n);").is_empty());
}
