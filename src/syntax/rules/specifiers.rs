//! Which words a declaration may be spelled with. The grammar takes any run of them.

use super::{Rules, Violation, forbid};
use crate::syntax::{Kind, Node, Role, Space, Type, builtins};

impl Rules {
    pub(super) fn specifier(self, node: Node) -> Violation {
        match node.kind() {
            Kind::Name if node.role() == Role::Type => self.type_name(node),
            Kind::Name if node.role() == Role::Declarator => keyword_as_name(node),
            Kind::Builtin => self.type_name(node).or_else(|| combination(node)),
            Kind::Qualifier => self.qualifier(node),
            Kind::Declaration if node.declares_labels() => {
                let mut earlier = node.parent().children().take_while(|sibling| *sibling != node);
                forbid(!earlier.all(Node::declares_labels), "`__label__` must stand at the start of its block")
            }
            Kind::PointerTo if node.operator() == "^" => {
                let is_block = node
                    .ancestors()
                    .take_while(|outer| outer.is_declarator())
                    .any(|outer| outer.kind() == Kind::FunctionOf);
                forbid(!is_block, "only a function's type can have `^`")
            }
            _ => None,
        }
    }

    fn type_name(self, name: Node) -> Violation {
        let word = name.text();
        let is_newer = word.starts_with("atomic_")
            || matches!(
                word,
                "memory_order" | "memory_scope" | "queue_t" | "ndrange_t" | "clk_event_t" | "reserve_id_t"
            );
        match name.symbol() {
            Some(_) => None,
            None if !builtins::overloads(word).is_empty() => Some(format!("`{word}` is a function, not a type")),
            None if is_newer && self.is_before((2, 0)) => Some(self.needs_newer(&format!("`{word}`"))),
            None if *name.ty() != Type::Unknown || name.is_type_keyword() || builtins::may_be_built_in(word) => None,
            None => (name.kind() == Kind::Name).then(|| format!("the type `{word}` is not declared")),
        }
    }

    fn qualifier(self, qualifier: Node) -> Violation {
        let owner = qualifier.parent();
        let is_function = || owner.signature().is_some() && owner.kind() != Kind::Parameter;
        match qualifier.qualifier_word() {
            word @ ("auto" | "register") => Some(format!("OpenCL C has no storage class `{word}`")),
            word @ ("static" | "extern") if matches!(owner.kind(), Kind::Parameter | Kind::Field) => {
                Some(format!("a parameter or a member cannot be `{word}`"))
            }
            word @ ("static" | "extern") if self.is_before((1, 2)) => Some(format!("`{word}` needs OpenCL C 1.2")),
            word @ ("kernel" | "inline") => (!is_function()).then(|| format!("only a function can be `{word}`")),
            "generic" if !self.dialect.has_generic_space => Some(self.needs_newer("the generic address space")),
            "read_write" if self.is_before((2, 0)) => Some(self.needs_newer("`read_write`")),
            "read_only" | "write_only" | "read_write" => {
                let is_pipe = owner.tokens().any(|token| token == "pipe");
                let may_have_it = is_pipe || matches!(owner.child(Role::Type)?.ty(), Type::Unknown | Type::Opaque(_));
                forbid(!may_have_it, "only an image or a pipe can have an access qualifier")
            }
            word => {
                let own = Space::named(word)?;
                let mut words = owner.specifiers().filter(|other| other.kind() == Kind::Qualifier);
                let has_other =
                    words.any(|other| Space::named(other.qualifier_word()).is_some_and(|space| space != own));
                let is_of_result = is_function() && owner.child(Role::Declarator)?.kind() == Kind::FunctionOf;
                forbid(has_other, "a type can have only one address space")
                    .or_else(|| forbid(is_of_result, "a function's result cannot have an address space"))
            }
        }
    }
}

/// For a type of several words, such as `unsigned long`.
fn combination(ty: Node) -> Violation {
    let words = || ty.tokens().map(|word| word.trim_matches('_'));
    let is_qualifier = |word: &str| matches!(word, "const" | "volatile" | "restrict") || Space::named(word).is_some();
    let is_modifier = |word: &str| matches!(word, "signed" | "unsigned" | "short" | "long");
    let base = words().find(|word| !is_qualifier(word) && !is_modifier(word))?;
    let has = |word: &str| words().any(|own| own == word);
    let is_valid = match base {
        _ if !words().any(is_modifier) => true,
        "int" => !(has("short") && has("long")),
        "char" | "int128" => !has("short") && !has("long"),
        "double" => !has("short") && !has("signed") && !has("unsigned"),
        _ => false,
    };
    (!is_valid).then(|| format!("`{}` is not a type", ty.text()))
}

/// A program may repeat a built-in typedef, or hide one in a block, but it cannot declare a keyword.
fn keyword_as_name(name: Node) -> Violation {
    let word = name.text();
    let is_keyword = matches!(word, "void" | "bool" | "char" | "short" | "int" | "long" | "half" | "float" | "double")
        || Space::named(word.strip_prefix("__").unwrap_or(word)).is_some_and(|space| space != Space::Generic);
    is_keyword.then(|| format!("`{word}` is a keyword, and cannot be a name"))
}
