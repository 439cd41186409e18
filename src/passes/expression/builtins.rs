//! Replaces a built-in function by a plain operation.
//!
//! `atomic_add(p, n)` → `(*p += n)`, and `convert_int(x)` → `(int)x`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{UNARY, replace_expression};
use crate::syntax::{Kind, Node, builtins};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.all(Kind::Call).filter_map(plain).collect()
}

fn plain(call: Node) -> Option<Edit> {
    let name = call.builtin()?;
    let arguments: Vec<Node> = call.arguments().collect();
    let operand = |index: usize| {
        arguments
            .get(index)
            .map(|node| if node.precedence() < UNARY { format!("({})", node.text()) } else { node.text().into() })
    };
    let binary = |operator: &str| Some((format!("{} {operator} {}", operand(0)?, operand(1)?), 4));
    let (text, precedence) = match name.rsplit('_').next()? {
        _ if builtins::conversion(name).is_some_and(|target| !target.is_vector()) => {
            (format!("({}){}", builtins::conversion(name)?, operand(0)?), UNARY)
        }
        "inc" | "dec" if builtins::is_atomic(name) => (format!("++*{}", operand(0)?), UNARY),
        _ if builtins::is_atomic(name) => (
            format!(
                "*{} {}= {}",
                operand(0)?,
                if name.ends_with("xchg") { "" } else { "+" },
                operand(arguments.len() - 1)?
            ),
            2,
        ),
        "fma" | "mad" | "mad24" => (format!("{} * {} + {}", operand(0)?, operand(1)?, operand(2)?), 12),
        "mul24" => binary("*")?,
        "rotate" => binary("<<")?,
        _ if name.starts_with("vload") && arguments.len() == 2 => {
            (format!("({})(*{})", call.ty().vector()?, operand(1)?), UNARY)
        }
        _ if arguments.len() == 2
            && arguments.iter().all(|argument| argument.ty() == call.ty())
            && call.ty().number().is_some() =>
        {
            binary("+")?
        }
        _ => {
            let shorter = name
                .strip_prefix("native_")
                .or(name.strip_prefix("fast_"))
                .filter(|rest| builtins::accuracy(rest).is_some())?;
            return Some(Edit::new().replace(call.callee()?.span(), shorter));
        }
    };
    Some(replace_expression(call, &text, precedence).moved())
}

#[test]
fn lowers_calls() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "atomic_add(o + 1, n);", "*(o + 1) += n;");
    offers_in_kernel(propose, "*o = convert_int_sat(n);", "*o = (int)n;");
    offers_in_kernel(propose, "*o = 2 * mad24(n, n, 1);", "*o = 2 * (n * n + 1);");
    offers_nothing(propose, &in_kernel("barrier(1); *o = get_local_id(0);"));
}
