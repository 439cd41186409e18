//! What a declaration promises of a pointer: `restrict`, `nonnull` and `[static N]`.

use super::{Home, Lowering};
use crate::interpreter::code::Op;
use crate::syntax::{Kind, Node, Qualifiers, Role, Symbol, Type};

impl<'a> Lowering<'a> {
    pub(super) fn begin_parameter(
        &mut self,
        function: Node<'a>,
        index: usize,
        parameter: Symbol<'a>,
        is_launched: bool,
    ) -> Option<()> {
        self.begin_life(parameter)?;
        let pointee = parameter.ty().element()?;
        let promised = function
            .with_prototypes()
            .filter_map(|declared| static_length(*declared.declaration.parameters().get(index)?));
        let bytes =
            promised.max().and_then(|length| length.checked_mul(self.program.size_of(pointee)?)?.try_into().ok());
        if bytes.is_some() || function.promises_non_null(index) {
            let home = self.variable(parameter)?;
            let place = self.home_place(home, parameter.ty(), None)?;
            let pointer = self.read(&place, parameter.ty())?.first()?;
            self.emit(Op::CheckPromise { pointer, bytes: bytes.unwrap_or(0) });
        }
        // A kernel's parameters can alias only if the launch makes them.
        let may_alias = !is_launched || self.style.shares_buffers;
        if may_alias && !parameter.uses().any(|name| parameter.is_reseated_by(name)) {
            self.declare_restrict(parameter)?;
            self.restrict(parameter, is_launched);
        }
        Some(())
    }

    /// Makes an object that stands for a `restrict` pointer, so that its promise ends when its block does.
    pub(super) fn declare_restrict(&mut self, variable: Symbol<'a>) -> Option<()> {
        if variable.qualifiers().is_restrict && variable.ty().is_pointer() && self.effects.is_in_registers(variable) {
            let name = variable.declared().name;
            let scope = self.object(name, format!("`{}`", variable.name()), &Type::Bool, Qualifiers::default())?;
            self.keep_alive(scope);
            self.restrict_scopes.insert(variable.index(), scope);
        }
        Some(())
    }

    /// For any variable that has just been given a value.
    pub(super) fn restrict(&mut self, variable: Symbol<'a>, is_for_launch: bool) {
        let index = variable.index();
        if let (Some(&scope), Some(&Home::Registers(pointer))) =
            (self.restrict_scopes.get(&index), self.variables.get(&index))
        {
            self.emit(Op::Restrict { pointer, scope, is_for_launch });
        }
    }
}

/// The `N` of a parameter `a[static N]`, if it is a constant.
fn static_length(parameter: Node) -> Option<usize> {
    let brackets = parameter.all(Kind::ArrayOf).find(|array| {
        array.tokens().any(|token| token == "static")
            && array.child(Role::Declarator).is_none_or(|inner| inner.kind() == Kind::Name)
    })?;
    brackets.child(Role::Size)?.value()?.try_into().ok()
}
