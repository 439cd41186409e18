//! Takes, on demand, the freedoms that the specification gives a driver: rounding, the order of work-items, addresses.
//! An output that moves when one is taken cannot prove a miscompile by moving that much.

use std::fmt;

use super::log::{NAME, NUDGE};
use super::rewriter::{Rewriter, runs};
use crate::case::Case;
use crate::launch::Arg;
use crate::syntax::builtins::{self, Accuracy};
use crate::syntax::{Kind, Node, Program, Role, Scalar, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Freedom {
    Contraction,
    FastMath,
    Rounding,
    NativeFunctions,
    AtomicOrder,
    Addresses,
    Padding,
}

impl fmt::Display for Freedom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Freedom::Contraction => "contraction: a * b + c may or may not be fused",
            Freedom::FastMath => "the fast-math options, which allow other rounding",
            Freedom::Rounding => "rounding: division and the math functions may be off by some units in the last place",
            Freedom::NativeFunctions => "native_ functions or image filtering, which have no stated accuracy",
            Freedom::AtomicOrder => "the order of atomic operations",
            Freedom::Addresses => "addresses, which reach the output",
            Freedom::Padding => "padding bytes, which may hold anything",
        })
    }
}

/// One way to take a freedom. The default takes none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Nudge(u32);

const ROUNDING: u32 = 0x10;
const NATIVE: u32 = 0x20;
const ORDER: u32 = 0x30;
const ADDRESSES: u32 = 0x40;

impl Nudge {
    /// For floats: all up, all down, and then mixed in several ways, since errors may cancel or add up.
    pub fn all(freedom: Freedom) -> Vec<Nudge> {
        let (first, ways) = match freedom {
            Freedom::Rounding | Freedom::Contraction => (ROUNDING, 8),
            Freedom::NativeFunctions => (NATIVE, 4),
            Freedom::AtomicOrder => (ORDER, 1),
            Freedom::Addresses => (ADDRESSES, 1),
            Freedom::FastMath | Freedom::Padding => (0, 0),
        };
        (first..first + ways).map(Nudge).collect()
    }

    pub(super) fn code(self) -> u32 {
        self.0
    }
}

pub(super) struct Sites<'a> {
    program: &'a Program,
    image_reads: Option<Accuracy>,
    shows_atomic_order: bool,
}

impl<'a> Sites<'a> {
    pub fn of(case: &'a Case) -> Sites<'a> {
        let program = case.program();
        let filters = program.root().tokens().any(|token| token == "CLK_FILTER_LINEAR")
            || case
                .launch
                .args()
                .iter()
                .any(|arg| matches!(arg, Arg::Sampler(sampler) if sampler.filter().name == "linear"));
        let converts =
            case.launch.memories().any(|(_, memory)| memory.image.as_ref().is_some_and(|image| image.is_normalised()));
        let image_reads = if filters { Some(Accuracy::Unstated) } else { converts.then_some(Accuracy::Ulps(2)) };
        // Updates of one kind commute, unless their results are used.
        let atomics: Vec<(&str, Node)> = program
            .all(Kind::Call)
            .filter_map(|call| Some((call.builtin().filter(|name| builtins::is_atomic(name))?, call)))
            .collect();
        let is_ordered = |&(name, call): &(&str, Node)| {
            let meets_another = atomics.iter().any(|(other, with)| {
                *other != name && with.arguments().next().map(Node::text) == call.arguments().next().map(Node::text)
            });
            !call.is_discarded()
                || call.ty().is_float()
                || name.contains("xch")
                || name.contains("store")
                || meets_another
        };
        Sites { program, image_reads, shows_atomic_order: atomics.iter().any(is_ordered) }
    }

    pub fn freedoms(&self) -> Vec<Freedom> {
        let mut found: Vec<Freedom> =
            self.program.nodes().filter_map(|node| self.site(node)).map(|(freedom, _)| freedom).collect();
        found.extend(self.shows_atomic_order.then_some(Freedom::AtomicOrder));
        found.sort();
        found.dedup();
        found
    }

    /// The freedom that a driver has in this expression's value and, for a float, the error in ulps.
    fn site(&self, node: Node) -> Option<(Freedom, u32)> {
        if node.kind() == Kind::Cast
            && matches!(node.ty(), Type::Number(_))
            && node.child(Role::Operand)?.ty().element().is_some()
        {
            return Some((Freedom::Addresses, 0));
        }
        if !node.ty().is_float() || !node.is_read_expression() {
            return None;
        }
        let parent = node.with_parentheses().parent();
        let is_summed = |outer: Node| {
            matches!(outer.kind(), Kind::Binary | Kind::Assign) && matches!(outer.operator(), "+" | "-" | "+=" | "-=")
        };
        let accuracy = match node.builtin() {
            Some(name) if name.starts_with("read_image") => self.image_reads,
            Some(name) => builtins::accuracy(name),
            None if node.is(Kind::Binary, "/") => Some(Accuracy::Ulps(3)),
            None if node.is(Kind::Binary, "*")
                && (is_summed(parent) || (parent.kind() == Kind::Unary && is_summed(parent.parent()))) =>
            {
                return Some((Freedom::Contraction, 1));
            }
            None => None,
        };
        match (accuracy, parent.builtin().filter(|_| node.kind() != Kind::Parentheses)) {
            (Some(Accuracy::Unstated), _) => Some((Freedom::NativeFunctions, 1 << 13)),
            (Some(Accuracy::Ulps(ulps)), _) => Some((Freedom::Rounding, ulps)),
            _ if parent.is(Kind::Assign, "/=") && node.role() == Role::Right => Some((Freedom::Rounding, 3)),
            // Their error follows the size of the terms, which may cancel.
            (_, Some("dot" | "cross" | "mix" | "mad" | "distance" | "smoothstep")) => Some((Freedom::Rounding, 2)),
            // These show the sign and payload of a NaN.
            (_, Some(name)) if name.starts_with("as_") || name == "signbit" || name == "copysign" => {
                Some((Freedom::Rounding, 0))
            }
            _ => None,
        }
    }

    pub fn visit(&self, rewriter: &mut Rewriter, node: Node) {
        let nudge = format!("{NAME}[{NUDGE}]");
        let (Some(ty), true) = (node.ty().number(), runs(node)) else { return };
        match (self.site(node), node.builtin()) {
            (Some((Freedom::Addresses, _)), _) => {
                rewriter.pass_through(
                    node,
                    &ty.to_string(),
                    &format!("return {nudge} == {ADDRESSES} ? a + 0x1357924680L : a;"),
                );
            }
            (Some((freedom, ulps)), name) if ty.scalar != Scalar::Half => {
                let (scalar, bits) = (ty.scalar.name(), ty.unsigned().scalar.name());
                let (group, unit) = (
                    if freedom == Freedom::NativeFunctions { NATIVE } else { ROUNDING },
                    if ty.scalar == Scalar::Float { "FLT" } else { "DBL" },
                );
                // Near their zeros these are accurate only absolutely.
                let floor = u32::from(name.is_some_and(|name| {
                    name.starts_with("native_") && ["sin", "cos", "log"].iter().any(|part| name.contains(part))
                }));
                let body = format!(
                    "uint way = {nudge} - {group}; if (way < 16) for (int i = 0; i < {lanes}; i++) {{ {scalar} *p = ({scalar} *)&a + i; \
                     uint hash = ((uint)as_{bits}(*p) + {site}u * way + i) * 2654435761u; int up = way < 2 ? way : (hash * (2 * way + 1)) >> 31; \
                     if (isnan(*p)) *p = as_{scalar}(({bits})(~as_{bits}(*p) | as_{bits}(({scalar})NAN))); \
                     else if (fabs(*p) < {unit}_MIN && {floor} == 0) *p = 0; \
                     else if (isfinite(*p)) *p += (up ? 1 : -1) * (fabs(*p) + {floor}) * {ulps} * {unit}_EPSILON; }} return a;",
                    lanes = ty.lanes,
                    site = node.id(),
                );
                rewriter.pass_through(node, &ty.to_string(), &body);
            }
            // Items that swap ids run in the opposite order, which is as valid.
            (_, Some(name @ ("get_global_id" | "get_local_id" | "get_group_id"))) if self.shows_atomic_order => {
                let last = match name {
                    "get_global_id" => "2 * get_global_offset(a) + get_global_size(a)",
                    "get_local_id" => "get_local_size(a)",
                    _ => "get_num_groups(a)",
                };
                let call = rewriter.helper(
                    node,
                    "size_t",
                    "uint a",
                    &format!("return {nudge} == {ORDER} ? {last} - 1 - {name}(a) : {name}(a);"),
                );
                rewriter.replace_tokens(node.token_range().start..node.token_range().start + 2, &call);
            }
            _ => {}
        }
    }
}
