//! Takes away an index or a level of indirection.
//!
//! `p[i]` → `*p`, and `void f(int *p) { *p += 1; }` … `f(&x)` → `void f(int p) { p += 1; }` … `f(x)`

use crate::case::{Change, Edit};
use crate::launch::Arg;
use crate::passes::Subject;
use crate::passes::rewrite::{argument_index, keep_only, replaceable, wrap};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let variables = subject.program.symbols().filter(|symbol| symbol.is_variable() && symbol.ty().is_pointer());
    let first_elements = subject.program.all(Kind::Index).filter_map(|index| {
        let pointer = index.child(Role::Operand).filter(|pointer| pointer.ty().element().is_some())?;
        let is_postfix_operand = index.required_precedence() > 14;
        match index.parent().kind() {
            Kind::Member if index.parent().operator() == "." && index.ty().number().is_none() => {
                Some(keep_only(index, pointer).replace(index.parent().operator_span(), "->"))
            }
            Kind::Unary if index.parent().operator() == "&" => {
                Some(Edit::new().delete(index.parent().operator_span()).and(keep_only(index, pointer)))
            }
            Kind::Index if is_postfix_operand => {
                Some(wrap(index.parent(), index, "", "").and(wrap(index, pointer, "**", "")))
            }
            _ => (!is_postfix_operand).then(|| wrap(index, pointer, "*", "")),
        }
    });
    let is_listed =
        |value: &Node| value.ty().is_pointer() && value.token_count() > 1 && value.parent().kind() == Kind::List;
    let nulls = replaceable(subject).into_iter().filter(is_listed).map(|value| Edit::new().replace(value.span(), "0"));
    // A branch may need only some effect, and the least is to move the pointer.
    let steps = subject.program.all(Kind::Index).filter_map(|index| {
        let (store, pointer) = (index.parent(), index.child(Role::Operand)?);
        let is_in_branch = store.ancestors().any(|outer| matches!(outer.kind(), Kind::If | Kind::Switch));
        let is_movable = pointer.symbol().is_some_and(|symbol| symbol.ty().is_pointer());
        (store.target() == Some(index) && store.is_discarded() && is_in_branch && is_movable)
            .then(|| wrap(store, pointer, "", "++"))
    });
    variables
        .filter_map(|pointer| by_value(subject, pointer))
        .chain(first_elements)
        .chain(steps)
        .chain(subject.program.nodes().filter_map(direct))
        .chain(nulls)
        .collect()
}

/// `(&s)->a` → `s.a`; and the same for any pointer, with an `s` that is in scope.
fn direct(member: Node) -> Option<Edit> {
    let pointer = member.child(Role::Operand).filter(|_| member.is(Kind::Member, "->"))?;
    let address = Some(pointer.without_parentheses()).filter(|address| address.is(Kind::Unary, "&"));
    let fits = |variable: &Symbol| {
        variable.is_variable() && Some(variable.ty()) == pointer.ty().element() && variable.is_visible_at(member)
    };
    let edit = match address {
        Some(address) => keep_only(pointer, address.child(Role::Operand)?),
        None => Edit::new().replace(pointer.span(), member.program().symbols().find(fits)?.name()),
    };
    Some(edit.replace(member.operator_span(), "."))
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
    offers_in_kernel(propose, "n = o[n];", "n = *o;");
    offers_in_kernel(propose, "if (n) o[n] = 1;", "if (n) o++;");
    offers_in_kernel(propose, "struct { int a; } s; (&s)->a = 1;", "struct { int a; } s; s.a = 1;");
    offers_in_kernel(propose, "struct { int a; } s, *p = 0; p->a = 1;", "struct { int a; } s, *p = 0; s.a = 1;");
    offers_in_kernel(propose, "int *p[1] = {&n};", "int *p[1] = {0};");
    let results = results(propose, &case(&in_kernel("n = o[n];"), LAUNCH), &Default::default());
    let after = find(results, "kernel void k(int o, int n) { n = o; }");
    assert!(matches!(&after.launch.args()[0], Arg::Value(data) if *data.bytes == 7i32.to_le_bytes()));
    offers_nothing(propose, &in_kernel("atomic_inc(o);"));
}
