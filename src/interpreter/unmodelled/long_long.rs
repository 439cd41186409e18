//! Literals with the suffix `LL` or `ULL`.
//!
//! OpenCL C reserves `long long`. Compilers built on clang give it 128 bits, and the interpreter gives it 64. The two
//! agree on the low 64 bits of a sum, a product or a left shift. They differ once the higher bits are looked at, as in
//! `x * 0xF123456789ABCDEFULL >> 32`. So each such literal is followed outward, with a bound on the value's width.

use crate::interpreter::Finding;
use crate::syntax::{Kind, Node, Role, Scalar};

/// The width of a value that may be negative, since its sign fills all the higher bits.
const ALL_BITS: u32 = 128;

pub(super) fn overflowing(functions: &[Node]) -> Option<Finding> {
    let literals = functions.iter().flat_map(|function| function.all(Kind::Literal));
    let observer = literals.filter(|literal| is_long_long(*literal)).find_map(observer_of_high_bits)?;
    let message = "this depends on the width of `long long`, which OpenCL C reserves; write the literal with one `L`";
    Some(Finding::unsupported(observer, message))
}

fn is_long_long(literal: Node) -> bool {
    let text = literal.text().trim_end_matches(['u', 'U']);
    text.ends_with("ll") || text.ends_with("LL")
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
            Kind::Sizeof => return Some(outer),
            Kind::Parentheses => {}
            Kind::Conditional if node.role() != Role::Condition => bits = bits.max(64),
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
                _ => return None,
            },
            // A conversion to another integer type keeps the low bits.
            Kind::Cast | Kind::Vector | Kind::Index if !outer.ty().is_float() => return None,
            Kind::Call | Kind::Return | Kind::List | Kind::Designated | Kind::Evaluate | Kind::Comma => return None,
            Kind::Initialised if outer.child(Role::Declarator).is_some_and(|name| name.ty().is_integer()) => {
                return None;
            }
            _ => return (!is_same).then_some(node),
        }
        bits = bits.min(ALL_BITS);
        is_same = bits <= 64 || (is_same && is_signed(outer));
        node = outer;
    }
}
