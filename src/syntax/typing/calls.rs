//! Functions: their signatures, and the calls that must fit them.

use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::overloads::{CallArgument, CallTarget, Mismatch, OverloadCandidate, Prototype, choose};
use crate::syntax::resolve::Resolver;
use crate::syntax::{Declared, Kind, Node, Role, SymbolKind, Type, builtins};

/// Each call weighs every overload. The largest built-in family has a few hundred.
const MAX_OVERLOADS: usize = 1024;

impl<'a> Resolver<'a> {
    /// Adds a prototype or a definition to the function's overloads.
    pub(super) fn declare_function(&mut self, index: usize, name: Node<'a>) {
        let declared = Declared::of(name);
        let definition = Some(declared.declaration).filter(|whole| whole.kind() == Kind::Function).map(Node::id);
        let result = if let Type::Function(result) = self.facts.ty(name) { Type::clone(result) } else { Type::Unknown };
        if definition.is_some() {
            self.result = result.clone();
        }
        let Some(list) =
            name.ancestors().take_while(|outer| outer.is_declarator()).find(|outer| outer.kind() == Kind::FunctionOf)
        else {
            return;
        };
        let listed = || list.children_as(Role::Parameter);
        let types = listed().filter(|one| one.kind() == Kind::Parameter).map(|one| self.facts.ty(one));
        let parameters = (definition.is_some() || listed().next().is_some())
            .then(|| types.filter(|ty| **ty != Type::Void).cloned().collect());
        let signature =
            Prototype { parameters, is_variadic: listed().any(|one| one.text() == "..."), result, definition };
        let function = &mut self.facts.symbols[index];
        function.is_overloaded |= declared.attribute("overloadable").is_some();
        let is_same = |other: &Prototype| {
            !function.is_overloaded || other.parameters.iter().flatten().eq(signature.parameters.iter().flatten())
        };
        match function.signatures.iter().position(is_same).map(|place| &mut function.signatures[place]) {
            // Overloads for `int *` and `generic int *`, or for an enum and its integer, are one here.
            Some(earlier) if earlier.definition.and(definition).is_some() => match function.is_overloaded {
                true => drop(self.report::<()>(name, unsupported("this overload cannot be told from an earlier one"))),
                false => self.report_redefinition(name),
            },
            Some(earlier) => {
                if earlier.definition.is_none() && signature.parameters.is_some() {
                    *earlier = signature;
                }
            }
            None => {
                if function.signatures.len() < MAX_OVERLOADS {
                    function.signatures.push(signature);
                } else {
                    self.report::<()>(name, unsupported(format!("a name may have at most {MAX_OVERLOADS} overloads")));
                }
            }
        }
    }

    pub(super) fn call(&mut self, node: Node<'a>) -> Checked<Type> {
        let callee = node.child(Role::Operand).ok_or(CheckError::Consequence)?.without_parentheses();
        let symbol = self.facts.symbol_at(callee);
        let is_function = symbol.is_none_or(|index| self.facts.symbols[index].kind == SymbolKind::Function);
        if callee.kind() != Kind::Name || !is_function {
            return match self.known_type(callee)?.innermost() {
                Type::Function(result) => {
                    let result = Type::clone(result);
                    self.report::<()>(node, unsupported("pointers to functions are not supported"));
                    Ok(result)
                }
                _ => invalid("this is not a function"),
            };
        }
        let target = match symbol {
            Some(symbol) if !self.facts.symbols[symbol].is_overloaded => {
                let checked = self.check_arguments(node, callee.text(), symbol);
                self.report(node, checked);
                CallTarget::Own { symbol, signature: 0 }
            }
            _ => self.overload(node, callee.text(), symbol)?,
        };
        let result = match target {
            CallTarget::Builtin(overload) => &overload.result,
            CallTarget::Own { symbol, signature } => {
                &self.facts.symbols[symbol].signatures.get(signature).ok_or(CheckError::Consequence)?.result
            }
        };
        let result = result.clone();
        self.facts.targets.insert(node.id(), target);
        Ok(result)
    }

    fn check_arguments(&mut self, call: Node<'a>, name: &str, function: usize) -> Checked<()> {
        let signature = self.facts.symbols[function].signatures.first().ok_or(CheckError::Consequence)?;
        let Some(parameters) = &signature.parameters else { return Ok(()) };
        let wanted = parameters.len();
        let given = call.arguments().count();
        if given < wanted || (given > wanted && !signature.is_variadic) {
            let message =
                format!("`{name}` takes {wanted} argument{}, not {given}", if wanted == 1 { "" } else { "s" });
            return if wanted == 0 { unsupported(message) } else { invalid(message) };
        }
        let checked = call.arguments().zip(parameters).map(|(value, ty)| (value, self.check_conversion(value, ty)));
        for (value, problem) in checked.filter(|(_, checked)| checked.is_err()).collect::<Vec<_>>() {
            self.report(value, problem);
        }
        Ok(())
    }

    /// Chooses among the program's overloads of a name and the built-in ones.
    fn overload(&self, call: Node<'a>, name: &str, symbol: Option<usize>) -> Checked<CallTarget> {
        let own = symbol.into_iter().flat_map(|symbol| {
            self.facts.symbols[symbol].signatures.iter().enumerate().map(move |(signature, one)| OverloadCandidate {
                target: CallTarget::Own { symbol, signature },
                parameters: one.parameters.as_deref().unwrap_or_default(),
                is_variadic: one.is_variadic,
            })
        });
        let candidates = own.chain(builtins::overloads(name).iter().map(OverloadCandidate::builtin));
        if candidates.clone().next().is_none() {
            return unsupported(format!("the function `{name}` is not known"));
        }
        let argument = |value| CallArgument { ty: self.facts.decayed_type(value), is_null: self.is_null(value) };
        let arguments: Vec<CallArgument> = call.arguments().map(argument).collect();
        if !arguments.iter().all(|argument| argument.ty.is_known()) {
            return Err(CheckError::Consequence);
        }
        choose(candidates, &arguments).or_else(|mismatch| {
            let types = arguments.iter().map(|argument| argument.ty.to_string()).collect::<Vec<_>>().join(", ");
            invalid(match mismatch {
                Mismatch::NoneFits => format!("no `{name}` takes ({types})"),
                Mismatch::Ambiguous => format!("more than one `{name}` takes ({types})"),
            })
        })
    }
}
