//! The types of OpenCL C on a 64-bit device. What cannot be worked out is `Unknown`.

use std::fmt;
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
    /// Its typedef has the attribute `may_alias`.
    pub may_alias: bool,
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

impl Space {
    pub(super) fn named(word: &str) -> Option<Space> {
        match word {
            "private" => Some(Space::Private),
            "global" => Some(Space::Global),
            "local" => Some(Space::Local),
            "constant" => Some(Space::Constant),
            "generic" => Some(Space::Generic),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["private", "global", "local", "constant", "generic"][self as usize]
    }
}

impl Type {
    /// The type that a run of keywords such as `unsigned long` or `float4` names.
    pub(super) fn from_words<'a>(words: impl Iterator<Item = &'a str>) -> Type {
        let mut named = Type::from(Scalar::Int);
        let mut unsigned = false;
        for word in words {
            match word {
                "unsigned" => unsigned = true,
                "signed" | "__signed" | "__signed__" | "int" => {}
                _ if Space::named(word.trim_matches('_')).is_some() => {}
                _ if matches!(word.trim_matches('_'), "const" | "volatile") => {}
                _ => named = Type::predefined(word).unwrap_or_else(|| Type::Opaque(word.into())),
            }
        }
        match named {
            Type::Number(number) if unsigned => Type::Number(number.unsigned()),
            other => other,
        }
    }

    /// The type that OpenCL C calls `name`, unless it is opaque.
    pub fn predefined(name: &str) -> Option<Type> {
        Some(match name.strip_prefix("atomic_").unwrap_or(name) {
            "void" => Type::Void,
            "bool" | "_Bool" => Type::Bool,
            "size_t" | "uintptr_t" => Scalar::Ulong.into(),
            "ptrdiff_t" | "intptr_t" => Scalar::Long.into(),
            "cl_mem_fence_flags" | "memory_order" | "memory_scope" => Scalar::Uint.into(),
            _ if matches!(name, "atomic_flag" | "kernel_enqueue_flags_t" | "clk_profiling_info") => Scalar::Int.into(),
            plain => Type::Number(Number::parse(plain)?),
        })
    }

    /// The type of the value: an array becomes a pointer. Its space is in the array's qualifiers, not here.
    pub fn decayed(&self) -> Type {
        match self {
            Type::Array(element, _) => Type::Pointer(element.clone(), Space::Generic.into()),
            other => other.clone(),
        }
    }

    /// This type and those that it is derived from, outermost first.
    pub(super) fn layers(&self) -> impl Iterator<Item = &Type> {
        std::iter::successors(Some(self), |ty| match ty {
            Type::Function(result) => Some(result),
            _ => ty.element(),
        })
    }

    pub fn is_known(&self) -> bool {
        self.layers().all(|layer| *layer != Type::Unknown)
    }

    /// Whether the two differ at most in qualifiers and in the lengths of arrays.
    pub fn is_like(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Pointer(this, _), Type::Pointer(other, _)) | (Type::Array(this, _), Type::Array(other, _)) => {
                this.is_like(other)
            }
            _ => self == other,
        }
    }

    /// Whether this is a scalar or a vector of integers.
    pub fn is_integer(&self) -> bool {
        self.number().is_some_and(|number| !number.scalar.is_float())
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
            _ => self == other || self.element().zip(other.element()).is_some_and(|(a, b)| a.is_like(b)),
        }
    }

    /// A constant to put in the place of an expression of this type.
    pub fn literal(&self, value: i128) -> Option<String> {
        self.number().map(|number| number.literal(value))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Unknown => f.write_str("?"),
            Type::Void => f.write_str("void"),
            Type::Bool => f.write_str("bool"),
            Type::Number(number) => number.fmt(f),
            Type::Pointer(to, qualifiers) if qualifiers.space == Space::Generic => write!(f, "{to} *"),
            Type::Pointer(to, qualifiers) => write!(f, "{} {to} *", qualifiers.space.name()),
            Type::Array(element, Some(length)) => write!(f, "{element}[{length}]"),
            Type::Array(element, None) => write!(f, "{element}[]"),
            Type::Record(_) => f.write_str("struct"),
            Type::Function(result) => write!(f, "{result}()"),
            Type::Opaque(name) => f.write_str(name),
        }
    }
}
