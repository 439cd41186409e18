//! Works around Oclgrind's own faults and blind spots.
//!
//! Its check for uninitialised values crashes on some vector shuffles and misreports lane 11, so shuffles become
//! copies of single lanes. It gets `max`, `min` and `clamp` of a vector and a scalar wrong. And it remembers a
//! loop's variable from one round to the next.

use super::rewriter::{Rewriter, copy, runs};
use crate::syntax::{Access, Kind, Node, Number, Role, Space};

pub(super) fn visit(rewriter: &mut Rewriter, node: Node) {
    match node.kind() {
        Kind::Declaration => forget_each_round(rewriter, node),
        _ if !runs(node) => None,
        Kind::Vector => literal(rewriter, node),
        Kind::Member if node.access() == Access::Read => swizzle(rewriter, node),
        Kind::Assign => swizzle_store(rewriter, node),
        Kind::Call if matches!(node.builtin(), Some("max" | "min" | "clamp")) => widen_scalars(rewriter, node),
        _ => None,
    };
}

fn lane(vector: &str, ty: Number, lane: usize) -> String {
    format!("(({} *)&{vector})[{lane}]", ty.scalar.name())
}

/// The vector that a swizzle of several lanes selects from, its type, and those lanes.
fn selection(member: Node<'_>) -> Option<(Node<'_>, Number, Vec<usize>)> {
    let owner =
        member.child(Role::Operand).filter(|_| member.kind() == Kind::Member && member.ty().vector().is_some())?;
    let ty = owner.ty().vector()?;
    Some((owner, ty, ty.swizzle(member.child(Role::Member)?.text())?))
}

fn literal(rewriter: &mut Rewriter, node: Node) -> Option<()> {
    let (ty, parts): (Number, Vec<Node>) = (node.ty().vector()?, node.arguments().collect());
    let is_shuffled = |part: &Node| part.ty().vector().is_some() || part.without_parentheses().kind() == Kind::Member;
    let widths: Vec<usize> = parts.iter().map(|part| Some(part.ty().number()?.lanes)).collect::<Option<_>>()?;
    if parts.len() < 2 || widths.iter().sum::<usize>() != ty.lanes || !parts.iter().any(is_shuffled) {
        return None;
    }
    let parameters: Vec<String> =
        widths.iter().enumerate().map(|(index, &width)| format!("{} a{index}", ty.with_lanes(width))).collect();
    let sources = widths
        .iter()
        .enumerate()
        .flat_map(|(index, &width)| (0..width).map(move |from| lane(&format!("a{index}"), ty, from)));
    let copies: String = sources.enumerate().map(|(to, source)| format!("{} = {source};", lane("r", ty, to))).collect();
    let call = rewriter.helper(node, &ty.to_string(), &parameters.join(", "), &format!("{ty} r; {copies} return r;"));
    rewriter.replace_tokens(node.token_range().start..parts[0].token_range().start, &call);
    Some(())
}

fn swizzle(rewriter: &mut Rewriter, node: Node) -> Option<()> {
    let ((owner, from, lanes), ty) = (selection(node)?, node.ty().vector()?);
    let copies: String = lanes
        .iter()
        .enumerate()
        .map(|(to, &picked)| format!("{} = {};", lane("r", ty, to), lane("a", ty, picked)))
        .collect();
    let call = rewriter.helper(node, &ty.to_string(), &format!("{from} a"), &format!("{ty} r; {copies} return r;"));
    rewriter.insert_before(node.token_range().start, &call);
    rewriter.replace_tokens(owner.token_range().end..node.token_range().end, ")");
    Some(())
}

/// `v.xy += e` becomes `v = store(v, e)`.
fn swizzle_store(rewriter: &mut Rewriter, node: Node) -> Option<()> {
    let (target, _) =
        node.operands().filter(|_| node.is_discarded() && (node.operator() == "=" || node.ty().is_float()))?;
    let ((owner, ty, lanes), again) = (selection(target)?, copy(target.child(Role::Operand)?)?);
    let stores: String = lanes
        .iter()
        .enumerate()
        .map(|(from, &to)| format!("{} {} {};", lane("a", ty, to), node.operator(), lane("b", ty, from)))
        .collect();
    let call = rewriter.helper(
        node,
        &ty.to_string(),
        &format!("{ty} a, {} b", target.ty().vector()?),
        &format!("{stores} return a;"),
    );
    rewriter.replace_tokens(owner.token_range().end..target.token_range().end + 1, &format!("= {call}{again}, "));
    rewriter.surround(node, "", ")");
    Some(())
}

fn widen_scalars(rewriter: &mut Rewriter, call: Node) -> Option<()> {
    let ty = call.ty().vector()?;
    call.arguments()
        .filter(|argument| argument.ty().scalar().is_some())
        .for_each(|scalar| rewriter.surround(scalar, &format!("({ty})("), ")"));
    Some(())
}

/// Copies a twin that is never set over each variable that a loop declares without a value.
fn forget_each_round(rewriter: &mut Rewriter, declaration: Node) -> Option<()> {
    let is_repeated = declaration.is_statement() && declaration.ancestors().any(Node::is_loop);
    let is_plain = declaration.space() == Space::Private
        && !["static", "const", "volatile", "register"].iter().any(|word| declaration.has_qualifier(word));
    let unset = declaration.declared().filter(|declared| {
        is_repeated
            && is_plain
            && declared.value().is_none()
            && declared.name.symbol().is_some_and(|symbol| symbol.is_variable())
    });
    for name in unset.map(|declared| declared.name) {
        let (twin, name) = (format!("clreduce_unset_{}", name.id()), name.text());
        rewriter.surround(
            declaration,
            "",
            &format!(" __typeof__({name}) {twin}; __builtin_memcpy(&{name}, &{twin}, sizeof {twin});"),
        );
    }
    Some(())
}
