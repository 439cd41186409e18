//! Where images, samplers and events may stand, and what may be done with an image.

use super::{Rules, Violation, forbid};
use crate::syntax::builtins::Semantics;
use crate::syntax::{Callee, Declared, Kind, Node, Space, Symbol, SymbolKind, Type};

impl Rules {
    pub(super) fn opaque_object(self, symbol: Symbol, declared: Declared) -> Violation {
        let Type::Opaque(name) = symbol.ty().innermost() else { return None };
        let is_plain = matches!(symbol.ty(), Type::Opaque(_));
        let kind = symbol.kind();
        let qualifiers = symbol.qualifiers();
        let is_in_function = declared.declaration.enclosing(Kind::Function).is_some();
        match &**name {
            image if image.starts_with("image") => {
                forbid(!is_plain || kind != SymbolKind::Parameter, "an image can only be a function's parameter")
            }
            "sampler_t" if !is_plain || kind == SymbolKind::Field => {
                Some("a sampler cannot be a member, an element, or what a pointer points to".into())
            }
            "sampler_t" if matches!(declared.declaration.space(), Space::Local | Space::Global) => {
                Some("a sampler cannot be `local` or `global`".into())
            }
            "sampler_t" => {
                let is_constant = qualifiers.is_const || qualifiers.space == Space::Constant;
                let is_outside = kind == SymbolKind::Variable && !is_in_function;
                forbid(is_outside && !is_constant, "a sampler outside a function must be `const` or `constant`")
            }
            "event_t" => {
                let is_private = qualifiers.space == Space::Private && kind != SymbolKind::Field;
                forbid(!is_private, "an event can only be a private variable of a function")
            }
            _ => None,
        }
    }

    pub(super) fn image_call(self, call: Node) -> Violation {
        let given = || access_of_argument(call.arguments().next()?);
        match call.callee_target()? {
            Callee::Builtin(overload) => match (overload.semantics, given()?) {
                (Semantics::WriteImage, "read_only") => {
                    Some("this image is `read_only`, which is also the default".into())
                }
                (Semantics::ReadImage, "write_only") => Some("this image is `write_only`".into()),
                (Semantics::ReadImage, "read_write") => {
                    let has_sampler = matches!(overload.parameters.get(1), Some(Type::Opaque(_)));
                    forbid(has_sampler, "a `read_write` image cannot be read with a sampler")
                }
                _ => None,
            },
            _ if call.callee()?.symbol()?.is_overloaded() => None,
            _ => call.arguments().zip(call.callee_parameters()?).find_map(|(argument, parameter)| {
                let given = access_of_argument(argument)?;
                let wanted = access(parameter)?;
                (given != wanted).then(|| format!("a `{given}` image is passed for a `{wanted}` one"))
            }),
        }
    }
}

fn access_of_argument(argument: Node) -> Option<&'static str> {
    access(argument.without_parentheses().symbol()?.declarations().next()?.declaration)
}

/// The access qualifier of a parameter, if that is an image.
fn access(parameter: Node) -> Option<&'static str> {
    matches!(parameter.ty(), Type::Opaque(name) if name.starts_with("image")).then_some(())?;
    let is_stated = |word: &&str| parameter.type_spellings().any(|name| name.parent().has_qualifier(word));
    Some(["write_only", "read_write"].into_iter().find(is_stated).unwrap_or("read_only"))
}
