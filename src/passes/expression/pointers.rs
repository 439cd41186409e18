//! Takes away a level of indirection.
//!
//! `void f(int *p) { *p += 1; }` … `f(&x)` → `void f(int p) { p += 1; }` … `f(x)`

use crate::case::{Change, Edit};
use crate::launch::Arg;
use crate::passes::Subject;
use crate::passes::rewrite::{argument_index, keep_only};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let pointers = subject.program.symbols().filter(|symbol| symbol.is_variable() && symbol.ty().is_pointer());
    pointers.filter_map(|pointer| by_value(subject, pointer)).collect()
}

fn by_value(subject: &Subject, pointer: Symbol) -> Option<Edit> {
    let declared = pointer.declared();
    let star = Some(declared.name.parent()).filter(|star| star.kind() == Kind::PointerTo)?;
    let mut edit = keep_only(star, declared.name);
    for space in ["global", "local", "constant"].into_iter().filter_map(|space| declared.declaration.qualifier(space)) {
        edit = edit.delete(space.span());
    }
    for name in pointer.uses() {
        let access = name.parent();
        edit = edit.and(match access.kind() {
            Kind::Member => Edit::new().replace(access.operator_span(), "."),
            Kind::Index | Kind::Unary
                if name.role() == Role::Operand && Some(access.ty()) == pointer.ty().element() =>
            {
                keep_only(access, name)
            }
            _ => return None,
        });
    }
    let dereferenced = |value: Node| Edit::new().insert(value.span().start, "*(").insert(value.span().end, ")");
    if let Some(index) = argument_index(subject, pointer) {
        let data = subject.launch.args()[index].data().filter(|data| {
            Some(data.element.size())
                == pointer.ty().element().and_then(|ty| subject.program.layout(ty)).map(|layout| layout.size)
        })?;
        let is_shared = subject.launch.args().contains(&Arg::SameAs(index));
        return (!is_shared).then(|| edit.change(Change::SetArg(index, Arg::Value(data.slice(0..1)))));
    }
    if pointer.kind() == SymbolKind::Variable {
        return Some(edit.and(dereferenced(declared.value()?)));
    }
    let index = pointer.scope().parameters().iter().position(|parameter| *parameter == declared.declaration)?;
    let arguments = pointer.scope().declared_symbol()?.calls().filter_map(|call| call.arguments().nth(index));
    Some(edit.and(arguments.map(dereferenced).collect()))
}

#[test]
fn turns_a_buffer_into_its_first_element() {
    use crate::passes::testing::*;
    let results = results(propose, &case(&in_kernel("n = o[n];"), LAUNCH), &Default::default());
    let after = find(results, "kernel void k(int o, int n) { n = o; }");
    assert!(matches!(&after.launch.args()[0], Arg::Value(data) if *data.bytes == 7i32.to_le_bytes()));
    offers_nothing(propose, &in_kernel("atomic_inc(o);"));
}
