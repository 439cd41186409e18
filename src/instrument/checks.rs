//! Run-time checks for undefined and unspecified operations that Oclgrind lets pass.

use super::log::NAME;
use super::rewriter::{Rewriter, copy, runs};
use crate::syntax::{Kind, Node, Number, Role, Scalar, Type, builtins};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    Overflow,
    DivisionByZero,
    FloatRange,
    Index,
    ClampRange,
    Beyond24Bits,
    UnrelatedPointers,
}

impl Check {
    pub(super) const ALL: [Check; 7] = [
        Check::Overflow,
        Check::DivisionByZero,
        Check::FloatRange,
        Check::Index,
        Check::ClampRange,
        Check::Beyond24Bits,
        Check::UnrelatedPointers,
    ];
}

pub(super) fn visit(rewriter: &mut Rewriter, node: Node, unchecked: &mut Vec<usize>) {
    if !runs(node) {
        return;
    }
    let mut site = Site { line: rewriter.line(node), rewriter, node };
    site.implicit_conversion();
    let is_checked = match node.kind() {
        Kind::Binary => site.binary(),
        Kind::Assign if node.operator() != "=" => site.compound(),
        Kind::Step => site.step(),
        Kind::Unary if node.operator() == "-" => site.negation(),
        Kind::Index => site.index(),
        Kind::Call => site.call(),
        _ => Some(()),
    };
    unchecked.extend(is_checked.is_none().then_some(site.line));
}

/// Each method gives `None` if the operation needs a check that it cannot add.
struct Site<'r, 'a, 'n> {
    rewriter: &'r mut Rewriter<'a>,
    node: Node<'n>,
    line: usize,
}

impl Site<'_, '_, '_> {
    fn report(&self, check: Check, ty: Number, condition: &str) -> String {
        let any = if ty.is_vector() { "any" } else { "" };
        format!("if ({any}({condition})) clreduce_fault({NAME}, {}, {});", check as usize, self.line)
    }

    /// Statements that check `a operator b` in the type `ty`; empty if it cannot go wrong.
    fn arithmetic(&self, operator: &str, ty: Number) -> String {
        let (unsigned, top) = (ty.unsigned(), ty.scalar.bits() - 1);
        let wrapped =
            format!("{unsigned} x = as_{unsigned}(a), y = as_{unsigned}(b); {ty} r = as_{ty}(x {operator} y);");
        let overflow = |condition: &str| format!("{wrapped} {}", self.report(Check::Overflow, ty, condition));
        let by_zero = self.report(Check::DivisionByZero, ty, &format!("b == ({ty})0"));
        match (operator, ty.scalar.is_signed_integer()) {
            _ if ty.scalar.is_float() => String::new(),
            ("/" | "%", false) => by_zero,
            ("/" | "%", true) => {
                by_zero + &self.report(Check::Overflow, ty, &format!("(a == ({ty})1 << {top}) & (b == ({ty})-1)"))
            }
            ("+", true) => overflow(&format!("((a ^ r) & (b ^ r)) < ({ty})0")),
            ("-", true) => overflow(&format!("((a ^ b) & (a ^ r)) < ({ty})0")),
            ("*", true) => overflow(&format!(
                "as_{ty}(mul_hi(x, y) - (as_{unsigned}(a >> {top}) & y) - (as_{unsigned}(b >> {top}) & x)) != r >> {top}"
            )),
            _ => String::new(),
        }
    }

    /// The type that an operator works in; `Some(None)` for one on pointers.
    fn operand_type(left: Node, right: Node) -> Option<Option<Number>> {
        let on_pointers = left.ty().element().is_some() || right.ty().element().is_some();
        let on_floats = [left, right]
            .into_iter()
            .find_map(|operand| operand.ty().number().filter(|number| number.scalar.is_float()));
        if on_pointers {
            Some(None)
        } else {
            left.ty().number().zip(right.ty().number()).map(|(a, b)| a.common(b)).or(on_floats).map(Some)
        }
    }

    fn binary(&mut self) -> Option<()> {
        let ((left, right), operator) = (self.node.operands()?, self.node.operator());
        if left.ty().element().is_some()
            && right.ty().element().is_some()
            && matches!(operator, "<" | ">" | "<=" | ">=" | "-")
        {
            return self.pointer_order(left, right);
        }
        if !can_go_wrong(operator, right) {
            return Some(());
        }
        let Some(ty) = Self::operand_type(left, right)? else { return Some(()) };
        let checks = self.arithmetic(operator, ty);
        if !checks.is_empty() {
            // A simulator must not divide as the kernel would have: that may end its own process.
            let divisor = format!(
                "(b == ({ty})0 | b == ({ty})-1 & a == ({ty})1 << {} & ({ty})-1 < ({ty})0) ? ({ty})1 : b",
                ty.scalar.bits() - 1
            );
            let result = if matches!(operator, "/" | "%") { format!("a {operator} ({divisor})") } else { "r".into() };
            let call = self.rewriter.helper(
                self.node,
                &ty.to_string(),
                &format!("{ty} a, {ty} b"),
                &format!("{checks} return {result};"),
            );
            self.rewriter.surround(self.node, &call, ")");
            self.rewriter.replace_tokens(left.token_range().end..right.token_range().start, ",");
        }
        Some(())
    }

    /// `x += y` becomes `x += check(x, y)`, where `check` gives back `y`.
    fn compound(&mut self) -> Option<()> {
        let ((left, right), operator) = (self.node.operands()?, self.node.operator().trim_end_matches('='));
        if !can_go_wrong(operator, right) {
            return Some(());
        }
        let Some(ty) = Self::operand_type(left, right)? else { return Some(()) };
        let checks = match left.ty().scalar().filter(|target| ty.scalar.is_float() && !target.is_float()) {
            Some(target) => self.report(Check::FloatRange, ty, &out_of_range(&format!("(a {operator} b)"), ty, target)),
            None => self.arithmetic(operator, ty),
        };
        if !checks.is_empty() {
            let call = self.rewriter.helper(
                self.node,
                &ty.to_string(),
                &format!("{ty} a, {ty} b"),
                &format!("{checks} return b;"),
            );
            self.rewriter.surround(right, &format!("{call}{}, ", copy(left)?), ")");
        }
        Some(())
    }

    fn step(&mut self) -> Option<()> {
        let target = self.node.target()?;
        let Some(ty) = Self::operand_type(target, target)?
            .filter(|ty| ty.scalar.is_signed_integer() && Some(*ty) == target.ty().number())
        else {
            return Some(());
        };
        let (least, greatest) = ty.scalar.range();
        let end = ty.literal(if self.node.operator() == "++" { greatest } else { least });
        let call = self.rewriter.helper(
            self.node,
            "void",
            &format!("{ty} a"),
            &self.report(Check::Overflow, ty, &format!("a == {end}")),
        );
        self.rewriter.surround(self.node, &format!("({call}{}), ", copy(target)?), ")");
        Some(())
    }

    fn negation(&mut self) -> Option<()> {
        let ty = self.node.ty().number()?;
        if ty.scalar.is_signed_integer() {
            let check = self.report(Check::Overflow, ty, &format!("a == {}", ty.literal(ty.scalar.range().0)));
            self.rewriter.pass_through(self.node.child(Role::Operand)?, &ty.to_string(), &format!("{check} return a;"));
        }
        Some(())
    }

    fn index(&mut self) -> Option<()> {
        let index = self.node.child(Role::Index)?;
        let length = match self.node.child(Role::Operand)?.ty() {
            Type::Array(_, Some(length)) => {
                length + usize::from(self.node.with_parentheses().parent().is(Kind::Unary, "&"))
            }
            Type::Number(vector) => vector.lanes,
            _ => return Some(()),
        };
        if index.value().is_none_or(|index| !(0..length as i128).contains(&index)) {
            let check = self.report(Check::Index, Scalar::Long.into(), &format!("(ulong)a >= {length}"));
            // The long would hide a floating-point index, which must not build.
            if !index.ty().is_float() {
                self.rewriter.pass_through(index, "long", &format!("{check} return (ulong)a < {length} ? a : 0;"));
            }
        }
        Some(())
    }

    /// Oclgrind numbers each object in the top bits of its addresses.
    fn pointer_order(&mut self, left: Node, right: Node) -> Option<()> {
        let check = self.report(Check::UnrelatedPointers, Scalar::Ulong.into(), "(a ^ b) >> 32");
        let call = self.rewriter.helper(self.node, "void", "ulong a, ulong b", &check);
        self.rewriter.surround(
            self.node,
            &format!("({call}(size_t)({}), (size_t)({})), ", copy(left)?, copy(right)?),
            ")",
        );
        Some(())
    }

    fn implicit_conversion(&mut self) {
        if let Some(Type::Number(target)) = self.node.expected_type().filter(|_| self.node.ty().is_float()) {
            self.conversion(self.node, target.scalar);
        }
    }

    fn conversion(&mut self, value: Node, target: Scalar) {
        if let Some(ty) =
            value.ty().number().filter(|ty| matches!(ty.scalar, Scalar::Float | Scalar::Double) && !target.is_float())
        {
            let check = self.report(Check::FloatRange, ty, &out_of_range("a", ty, target));
            self.rewriter.pass_through(value, &ty.to_string(), &format!("{check} return a;"));
        }
    }

    fn call(&mut self) -> Option<()> {
        let Some(name) = self.node.builtin() else { return Some(()) };
        let arguments: Vec<Node> = self.node.arguments().collect();
        if name.starts_with("convert_") && !name.contains("_sat") {
            arguments.first()?.ty().number()?;
            self.conversion(arguments[0], builtins::conversion(name)?.scalar);
        } else if matches!(name, "clamp" | "mul24" | "mad24") {
            let ty = self.node.ty().number()?;
            let beyond = |x: &str| {
                if ty.scalar.is_signed_integer() {
                    format!("({x} << 8 >> 8 != {x})")
                } else {
                    format!("({x} >> 24 != ({ty})0)")
                }
            };
            let check = match name {
                "clamp" => self.report(Check::ClampRange, ty, "b > c"),
                _ => self.report(Check::Beyond24Bits, ty, &format!("{} | {}", beyond("a"), beyond("b"))),
            };
            let names = &["a", "b", "c"][..arguments.len().min(3)];
            let parameters: Vec<String> = names.iter().map(|name| format!("{ty} {name}")).collect();
            let call = self.rewriter.helper(
                self.node,
                &ty.to_string(),
                &parameters.join(", "),
                &format!("{check} return {name}({});", names.join(", ")),
            );
            self.rewriter.replace_tokens(self.node.token_range().start..arguments.first()?.token_range().start, &call);
        }
        Some(())
    }
}

fn can_go_wrong(operator: &str, right: Node) -> bool {
    match operator {
        "/" | "%" => right.value().is_none_or(|divisor| divisor == 0 || divisor == -1),
        _ => matches!(operator, "+" | "-" | "*"),
    }
}

/// True for NaN too. The bounds are powers of two, and so exact.
fn out_of_range(value: &str, ty: Number, target: Scalar) -> String {
    let ((least, greatest), suffix) = (target.range(), if ty.scalar == Scalar::Float { "f" } else { "" });
    format!("!((trunc({value}) >= {least}.0{suffix}) & ({value} < {}.0{suffix}))", greatest + 1)
}
