//! No grammar can tell `(T)-x` from a subtraction, or `(T)(x)` from a call. So the parser is shown a built-in type in
//! the place of each such typedef. They are guessed from the tokens, and only a wrong guess costs a second parse.

use rustc_hash::FxHashMap;

use super::{Kind, Node, Number, Program, Role, SymbolKind, Type};

/// What the parser sees in the place of a token.
pub(super) type Respellings = FxHashMap<usize, &'static str>;

/// Takes every name that a typedef declares for a type from there on, whatever the scopes.
pub(super) fn guess(program: &Program) -> Respellings {
    let mut typedefs = FxHashMap::default();
    let mut respelled = Respellings::default();
    let mut read_until = 0;
    for (at, token) in program.tokens_from(0).enumerate() {
        if token == "typedef" && at >= read_until {
            read_until = at + read_typedef(program.tokens_from(at + 1), &mut typedefs);
        } else if !typedefs.is_empty()
            && is_ambiguous(program, at)
            && let Some(&is_vector) = typedefs.get(token)
        {
            respelled.insert(at, spelling(is_vector));
        }
    }
    respelled
}

/// What the names of a parsed program really call for.
pub(super) fn find(program: &Program) -> Respellings {
    let respelling = |name: Node| match name.symbol()?.kind() {
        SymbolKind::Typedef => {
            is_ambiguous(program, name.token_range().start).then(|| spelling(name.ty().vector().is_some()))
        }
        // The other way round, `a * b;` reads as a declaration. A number in the place of `a` prevents that.
        _ => (name.role() == Role::Type && !name.is_queried()).then_some("0"),
    };
    let uses = program.all(Kind::Name).filter(|name| name.role() != Role::Declarator && name.role() != Role::Tag);
    uses.filter_map(|name| Some((name.token_range().start, respelling(name)?))).collect()
}

impl Node<'_> {
    /// Whether this is the `x` of `sizeof(x)`, where it makes no difference if it is read as a type.
    pub(super) fn is_queried(self) -> bool {
        self.parent().token_count() == 1 && self.parent().parent().kind() == Kind::Sizeof
    }
}

fn spelling(is_vector: bool) -> &'static str {
    if is_vector { "int4" } else { "int" }
}

/// Whether a type at this token would read as an expression, or as no vector: `(T)`, `sizeof(T[2])`, `T (*p)[2]`.
fn is_ambiguous(program: &Program, at: usize) -> bool {
    let token = |at: usize| program.tokens.get(at).map_or("", |span| &program.source[span.clone()]);
    match token(at + 1) {
        ")" => matches!(token(at.wrapping_sub(1)), "(" | "const"),
        "[" => token(at.wrapping_sub(1)) == "(",
        "(" => token(at + 2) == "*",
        _ => false,
    }
}

/// Notes the names of one typedef, and whether each is a vector. Gives the number of tokens read.
fn read_typedef<'a>(tokens: impl Iterator<Item = &'a str>, typedefs: &mut FxHashMap<&'a str, bool>) -> usize {
    let mut depth = 0usize;
    let mut name = "";
    let mut is_vector = false;
    let mut is_derived = false;
    let mut read = 0;
    for token in tokens {
        read += 1;
        match token {
            "(" | "[" | "{" => {
                is_derived |= depth == 0 && token == "[";
                depth += 1;
            }
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            "ext_vector_type" | "__ext_vector_type__" | "vector_size" | "__vector_size__" => is_vector = true,
            _ if depth > 0 || token.starts_with("__attribute") => {}
            "*" => is_derived = true,
            "," | ";" => {
                // A built-in type's name is a keyword already.
                if Type::predefined(name).is_none() {
                    typedefs.insert(name, is_vector && !is_derived);
                }
                is_derived = false;
                if token == ";" {
                    break;
                }
            }
            _ => {
                is_vector |= typedefs.get(token) == Some(&true) || Number::parse(token).is_some_and(Number::is_vector);
                name = token;
            }
        }
    }
    read
}

impl Program {
    fn tokens_from(&self, from: usize) -> impl Iterator<Item = &str> {
        self.tokens[from..].iter().map(|span| &self.source[span.clone()])
    }
}
