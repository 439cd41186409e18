//! What may be declared, and where.

use std::collections::HashSet;

use super::{Rules, Violation, forbid};
use crate::syntax::{Declared, Kind, Node, Role, Scalar, Space, Symbol, SymbolKind, Type};

impl Rules {
    pub(super) fn declaration(self, node: Node) -> Violation {
        match node.kind() {
            Kind::Name if node.role() == Role::Declarator => self.declared(node.symbol()?, Declared::of(node)),
            Kind::Field => {
                let has_width = node.children_as(Role::Size).any(|width| width.kind() != Kind::Attribute);
                forbid(has_width, "OpenCL C has no bit-fields")
            }
            Kind::ArrayOf => {
                let mut named = node.child(Role::Size).filter(|size| size.value().is_none())?.mentions();
                let varies = named.any(|symbol| symbol.is_variable() && !is_constant(symbol));
                forbid(varies, "OpenCL C has no arrays of variable length")
            }
            _ => None,
        }
    }

    fn declared(self, symbol: Symbol, declared: Declared) -> Violation {
        let ty = declared.name.ty();
        let qualifiers = symbol.qualifiers();
        let is_in_space = !matches!(qualifiers.space, Space::Private | Space::Generic);
        let own = match symbol.kind() {
            SymbolKind::Function => return self.function(declared),
            SymbolKind::Variable => self.variable(symbol, declared),
            SymbolKind::Parameter => {
                forbid(is_in_space, "a parameter cannot have an address space; what it points to can")
            }
            SymbolKind::Field => forbid(is_in_space, "a member cannot have an address space; what it points to can")
                .or_else(|| forbid(matches!(ty, Type::Array(_, None)), "OpenCL C has no flexible array members")),
            _ => return None,
        };
        let element = ty.layers().find(|layer| !matches!(layer, Type::Array(..)))?;
        let is_half = element.scalar() == Some(Scalar::Half) && symbol.kind() != SymbolKind::Field;
        own.or_else(|| self.opaque_object(symbol, declared))
            .or_else(|| self.half_value().filter(|_| is_half))
            .or_else(|| {
                forbid(
                    ty.layers().any(|layer| matches!(layer, Type::Function(_))),
                    "OpenCL C has no pointers to functions",
                )
            })
            .or_else(|| {
                forbid(qualifiers.is_restrict && element.number().is_some(), "only a pointer can be `restrict`")
            })
    }

    pub(super) fn half_value(self) -> Violation {
        let message = "a `half` value needs `#pragma OPENCL EXTENSION cl_khr_fp16 : enable`; or use `vload_half`";
        forbid(!self.has_half_values, message)
    }

    fn variable(self, variable: Symbol, declared: Declared) -> Violation {
        let Declared { declaration, .. } = declared;
        let space = variable.qualifiers().space;
        let function = declaration.enclosing(Kind::Function);
        let is_extern = declaration.has_qualifier("extern");
        let is_static = declaration.has_qualifier("static");
        if function.is_some() && is_static && self.is_before((2, 0)) {
            return Some(self.needs_newer("a `static` variable in a function"));
        }
        let lasts = function.is_none() || is_extern || is_static;
        let is_outermost = function.is_some_and(|function| declaration.parent().parent() == function);
        let is_in_kernel = function.is_some_and(|function| function.has_qualifier("kernel"));
        let name = space.name();
        let mut parameters =
            function.filter(|_| is_outermost).into_iter().flat_map(Node::parameters).flat_map(Node::declared);
        match space {
            _ if parameters.any(|parameter| parameter.name.text() == variable.name()) => {
                Some(format!("`{}` is a parameter already", variable.name()))
            }
            _ if is_extern && function.is_some() && declared.value().is_some() => {
                Some("an `extern` variable in a function cannot have an initial value".into())
            }
            _ if matches!(variable.ty(), Type::Opaque(_) | Type::Unknown) => None,
            Space::Private | Space::Local if lasts => {
                Some(format!("a variable that outlives a call cannot be `{name}`"))
            }
            Space::Global if !lasts => {
                Some("a function's own variable cannot be `global`; what it points to can".into())
            }
            Space::Global if !self.dialect.has_global_variables => {
                Some(self.needs_newer("a variable outside a function that is not `constant`"))
            }
            Space::Local | Space::Constant if !(lasts || (is_in_kernel && is_outermost)) => {
                Some(format!("a `{name}` variable must be declared in the outermost block of a kernel"))
            }
            Space::Local if declared.value().is_some() => {
                Some("a `local` variable cannot have an initial value".into())
            }
            Space::Constant if !is_extern && declared.value().is_none() => {
                Some("a `constant` variable needs an initial value".into())
            }
            Space::Global | Space::Constant => {
                let is_computed = declared.value()?.subtree().any(is_computed_at_run_time);
                forbid(is_computed, "this variable needs an initial value that is a constant")
            }
            _ => None,
        }
    }

    fn function(self, declared: Declared) -> Violation {
        let Declared { name, declaration, .. } = declared;
        let Type::Function(result) = name.ty() else { return None };
        let is_variadic = declaration.signature()?.children_as(Role::Parameter).any(|one| one.text() == "...");
        forbid(name.text() == "main", "a function cannot be called `main`")
            .or_else(|| forbid(is_variadic && name.text() != "printf", "OpenCL C has no variadic functions"))
            .or_else(|| forbid(matches!(**result, Type::Array(..)), "a function cannot return an array"))
            .or_else(|| self.half_value().filter(|_| result.scalar() == Some(Scalar::Half)))
            .or_else(|| conflict_with_prototype(declared))
            .or_else(|| declaration.has_qualifier("kernel").then(|| self.kernel(declaration, result))?)
    }

    fn kernel(self, kernel: Node, result: &Type) -> Violation {
        forbid(!matches!(result, Type::Void | Type::Unknown), "a kernel must return `void`")
            .or_else(|| forbid(kernel.has_qualifier("static"), "a kernel cannot be `static`"))
            .or_else(|| {
                kernel.parameters().into_iter().find_map(|parameter| {
                    let problem = self.argument_problem(parameter, parameter.ty(), &mut HashSet::new())?;
                    Some(format!("the kernel's parameter `{}` {problem}", parameter.text()))
                })
            })
    }

    /// Why a host cannot pass a value of this type. `declaration` is a kernel's parameter, or a member of one.
    fn argument_problem(self, declaration: Node, ty: &Type, seen: &mut HashSet<usize>) -> Option<&'static str> {
        let is_member = declaration.kind() == Kind::Field;
        match ty {
            Type::Pointer(..) if is_member => {
                self.is_before((2, 0)).then_some("holds a pointer, which needs OpenCL C 2.0")
            }
            Type::Pointer(_, pointee) if matches!(pointee.space, Space::Private | Space::Generic) => {
                Some("must point to `global`, `constant` or `local` memory")
            }
            Type::Pointer(to, _) => {
                (to.is_pointer() && self.is_before((2, 0))).then_some("points to a pointer, which needs OpenCL C 2.0")
            }
            Type::Array(element, _) => self.argument_problem(declaration, element, seen),
            Type::Record(tag) => {
                declaration.program().record(*tag).filter(|_| seen.insert(*tag))?;
                let mut fields = declaration.program().symbol(*tag).fields();
                fields.find_map(|field| self.argument_problem(field.declared().declaration, field.ty(), seen))
            }
            Type::Opaque(name) => (&**name == "event_t").then_some("is an event"),
            _ => {
                let is_device_sized = *ty == Type::Bool || declaration.is_spelled_address_sized();
                is_device_sized.then_some("has a type whose size the host does not know, such as `bool` or `size_t`")
            }
        }
    }
}

fn is_constant(variable: Symbol) -> bool {
    variable.kind() == SymbolKind::Variable
        && (variable.qualifiers().is_const || variable.qualifiers().space == Space::Constant)
        && (variable.is_static() || !variable.initial_value().is_some_and(names_what_varies))
}

fn names_what_varies(value: Node) -> bool {
    let varies = |symbol: Symbol| {
        symbol.kind() == SymbolKind::Parameter
            || (symbol.is_variable() && !symbol.is_static() && !symbol.qualifiers().is_const)
    };
    value.all(Kind::Sizeof).next().is_none()
        && (value.mentions().any(varies) || value.all(Kind::Call).any(is_computed_at_run_time))
}

fn is_computed_at_run_time(node: Node) -> bool {
    let is_asked_about = || node.ancestors().any(|outer| matches!(outer.kind(), Kind::Sizeof | Kind::Typeof));
    let is_computed = match node.kind() {
        Kind::Call => !node.builtin().is_some_and(|name| name.starts_with("__builtin") || name == "ATOMIC_VAR_INIT"),
        Kind::Name => node.symbol().is_some_and(|symbol| {
            symbol.is_variable() && !is_constant(symbol) && (!symbol.is_static() || node.is_read_expression())
        }),
        _ => node.target().is_some(),
    };
    is_computed && !is_asked_about()
}

fn conflict_with_prototype(declared: Declared) -> Violation {
    let function = declared.name.symbol().filter(|function| !function.is_overloaded())?;
    let first = function.declared();
    let types = |declared: Declared<'_>| -> Vec<Type> {
        let parameters = declared.declaration.parameters().into_iter();
        parameters.map(Node::ty).chain([declared.name.ty()]).cloned().collect()
    };
    let [earlier, own] = [first, declared].map(types);
    let differs = |(a, b): (&Type, &Type)| {
        let is_comparable = |ty: &Type| ty.is_known() && !ty.layers().any(|layer| matches!(layer, Type::Record(_)));
        is_comparable(a) && is_comparable(b) && !a.is_like(b) && a.to_string() != b.to_string()
    };
    let conflicts = earlier.len() != own.len() || earlier.iter().zip(&own).any(differs);
    (conflicts && first.is_alone() && declared.is_alone())
        .then(|| format!("`{}` was declared with other types before", function.name()))
}
