//! Types, as far as reducing and instrumenting need them. What cannot be worked out is `Unknown`.

use std::sync::Arc;

use super::{Number, Scalar};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Space {
    #[default]
    Private,
    Global,
    Local,
    Constant,
    /// What a pointer with no stated space points to. Before OpenCL C 2.0 that can only be private memory.
    Generic,
}

/// What is said of an object besides its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Qualifiers {
    pub space: Space,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// The alignment in bytes, where it is not the type's natural one.
    pub alignment: Option<u32>,
}

impl From<Space> for Qualifiers {
    fn from(space: Space) -> Qualifiers {
        Qualifiers { space, ..Qualifiers::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Type {
    #[default]
    Unknown,
    Void,
    Bool,
    Number(Number),
    /// A pointer, with the qualifiers of what it points to.
    Pointer(Arc<Type>, Qualifiers),
    Array(Arc<Type>, Option<usize>),
    /// A struct or union, by the index of its tag's symbol.
    Record(usize),
    /// A function, by what it returns.
    Function(Arc<Type>),
    /// An image, sampler, event or the like, by name.
    Opaque(Arc<str>),
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::Number(scalar.into())
    }
}

impl Type {
    /// The type that a run of keywords such as `unsigned long` or `float4` names.
    pub(super) fn from_words<'a>(words: impl Iterator<Item = &'a str>) -> Type {
        let (mut named, mut unsigned) = (Type::from(Scalar::Int), false);
        for word in words {
            match word {
                "unsigned" => unsigned = true,
                "signed" | "int" | "const" | "volatile" => {}
                "void" => named = Type::Void,
                "bool" => named = Type::Bool,
                "size_t" | "uintptr_t" => named = Scalar::Ulong.into(),
                "ptrdiff_t" | "intptr_t" => named = Scalar::Long.into(),
                "cl_mem_fence_flags" => named = Scalar::Uint.into(),
                _ => {
                    let number = Number::parse(word.strip_prefix("atomic_").unwrap_or(word));
                    named = number.map_or_else(|| Type::Opaque(word.into()), Type::Number);
                }
            }
        }
        match named {
            Type::Number(number) if unsigned => Type::Number(number.unsigned()),
            other => other,
        }
    }

    /// The arithmetic type that a value of this type has in an expression.
    pub fn number(&self) -> Option<Number> {
        match self {
            Type::Number(number) => Some(*number),
            Type::Bool => Some(Scalar::Uchar.into()),
            _ => None,
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        self.number().filter(|number| !number.is_vector()).map(|number| number.scalar)
    }

    pub fn vector(&self) -> Option<Number> {
        self.number().filter(|number| number.is_vector())
    }

    pub fn is_float(&self) -> bool {
        self.number().is_some_and(|number| number.scalar.is_float())
    }

    /// What a pointer or an array refers to.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Pointer(element, _) | Type::Array(element, _) => Some(element),
            _ => None,
        }
    }

    /// What is left under all pointers and arrays.
    pub fn innermost(&self) -> &Type {
        std::iter::successors(Some(self), |ty| ty.element()).last().unwrap_or(self)
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Type::Pointer(..))
    }

    /// Whether a value of type `other` can stand wherever one of this type does.
    pub fn admits(&self, other: &Type) -> bool {
        match (self.scalar(), other.scalar()) {
            (Some(this), Some(other)) => this.is_float() || !other.is_float(),
            _ => self == other || (self.element().is_some() && self.element() == other.element()),
        }
    }

    /// A constant to put in the place of an expression of this type.
    pub fn literal(&self, value: i128) -> Option<String> {
        self.number().map(|number| number.literal(value))
    }
}
