//! The reserved types `long long` and `long double`, and literals with the suffix `LL` or `ULL`.
//!
//! OpenCL C reserves `long long`. Compilers built on clang give it 128 bits, and the interpreter gives it 64. The two
//! agree on the low 64 bits of a sum, a product or a left shift. They differ once the higher bits are looked at, as in
//! `x * 0xF123456789ABCDEFULL >> 32`. So each such literal is followed outward, with a bound on the value's width.

use super::relevant_nodes;
use crate::interpreter::Finding;
use crate::syntax::{Kind, Node, Role, Scalar, Type};

/// The width of a value that may be negative, since its sign fills all the higher bits.
const ALL_BITS: u32 = 128;

pub(in crate::interpreter) const LONG_LONG_GAP: &str =
    "this depends on the width of `long long`, which OpenCL C reserves; write the literal with one `L`";

pub(super) fn overflowing(functions: &[Node]) -> Option<Finding> {
    let literals = relevant_nodes(functions).filter(|node| node.kind() == Kind::Literal && has_suffix(*node));
    literals.filter_map(observer_of_high_bits).next().map(|observer| Finding::unsupported(observer, LONG_LONG_GAP))
}

pub(super) fn reserved_type(functions: &[Node]) -> Option<Finding> {
    let is_reserved = |node: &Node| match node.kind() {
        Kind::Builtin => node.tokens().filter(|word| matches!(*word, "long" | "double")).count() > 1,
        Kind::Literal => node.ty().is_float() && node.text().ends_with(['l', 'L']),
        _ => false,
    };
    let node = relevant_nodes(functions).find(is_reserved)?;
    Some(Finding::unsupported(
        node,
        "OpenCL C reserves `long long` and `long double`, and compilers differ in their widths",
    ))
}

fn has_suffix(literal: Node) -> bool {
    let text = literal.text().trim_end_matches(['u', 'U']);
    text.ends_with("ll") || text.ends_with("LL")
}

/// Whether such a literal may give this expression its type.
pub(in crate::interpreter) fn is_long_long(expression: Node) -> bool {
    /// A longer expression is not searched, so that a chain of shifts takes no quadratic time.
    const MAX_NODES: usize = 64;
    expression.ty().scalar().is_some_and(|scalar| scalar.size() == 8)
        && expression.subtree().take(MAX_NODES).any(|node| node.kind() == Kind::Literal && has_suffix(node))
}

/// How many bits the value of an operand can take.
fn width(operand: Node) -> u32 {
    match (operand.value(), operand.ty().scalar()) {
        (Some(value), _) => ALL_BITS - value.leading_zeros(),
        (None, Some(scalar)) if !scalar.is_signed_integer() && !scalar.is_float() => scalar.bits(),
        (None, _) => ALL_BITS,
    }
}

/// The expression around the literal whose value may depend on bits past the 64th.
fn observer_of_high_bits(literal: Node) -> Option<Node> {
    let mut node = literal;
    let mut bits = width(literal);
    // Whether the value is the same at both widths. Signed overflow at 64 bits is a fault, which the run finds.
    let mut is_same = true;
    loop {
        let outer = node.parent();
        let other = outer.operands().map(|(left, right)| if left == node { right } else { left });
        let other_bits = other.map_or(0, width);
        let count = other.and_then(Node::value).map_or(63, |count| count.clamp(0, 127) as u32);
        let is_signed = |node: Node| node.ty().scalar().is_some_and(Scalar::is_signed_integer);
        let is_left = node.role() == Role::Left;
        match outer.kind() {
            Kind::Sizeof | Kind::Typeof | Kind::Generic => return Some(outer),
            Kind::Parentheses => {}
            Kind::Conditional if node.role() != Role::Condition => {
                bits = outer
                    .children()
                    .filter(|arm| arm.role() != Role::Condition && *arm != node)
                    .map(width)
                    .fold(bits, u32::max);
            }
            Kind::Unary if outer.operator() == "+" => {}
            Kind::Unary if outer.operator() != "!" => bits = ALL_BITS,
            Kind::Binary if outer.ty().is_float() || outer.ty().is_pointer() => {
                return (!is_same && outer.ty().is_float()).then_some(outer);
            }
            Kind::Binary | Kind::Assign => match outer.operator() {
                "+" => bits = bits.max(other_bits) + 1,
                "-" if is_left
                    && node.value().zip(other.and_then(Node::value)).is_some_and(|(a, b)| a >= b && b >= 0) => {}
                "-" => bits = ALL_BITS,
                "*" => bits += other_bits,
                "&" => bits = bits.min(other_bits),
                "|" | "^" => bits = bits.max(other_bits),
                "<<" if is_left => bits += count,
                "<<" | ">>" if !is_left => return None,
                "=" | "+=" | "-=" | "*=" | "&=" | "|=" | "^=" | "<<=" | ">>=" if outer.ty().is_integer() => {
                    return None;
                }
                _ if !is_same => return Some(outer),
                ">>" => {}
                "/" | "%" | "/=" | "%=" if other_bits > 64 && !is_signed(node) => return Some(outer),
                "/" | "%" => bits = bits.max(other_bits),
                // A negative operand becomes unsigned at another width, or stays signed.
                _ if matches!(outer.precedence(), 9 | 10)
                    && other.is_some_and(|other| is_signed(other) != is_signed(node)) =>
                {
                    return (bits.max(other_bits) > 64 && bits.min(other_bits) >= 64).then_some(outer);
                }
                _ => return None,
            },
            // A conversion to another integer type keeps the low bits.
            Kind::Cast | Kind::Vector | Kind::Index if !outer.ty().is_float() => return None,
            Kind::Call | Kind::Return | Kind::List | Kind::Designated => {
                return (!is_same && node.expected_type().is_some_and(Type::is_float)).then_some(node);
            }
            Kind::Evaluate | Kind::Comma => return None,
            Kind::Initialised if outer.parent().tokens().next() == Some("__auto_type") => return Some(node),
            Kind::Initialised if outer.child(Role::Declarator).is_some_and(|name| name.ty().is_integer()) => {
                return None;
            }
            _ => return (!is_same).then_some(node),
        }
        bits = bits.min(ALL_BITS);
        // A shift may move bits into the sign, or past it, and is never a fault.
        is_same = match is_signed(outer) {
            true => bits < 64 || (is_same && !outer.is(Kind::Binary, "<<")),
            false => bits <= 64,
        };
        node = outer;
    }
}
