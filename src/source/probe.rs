//! Asking a driver which of some names it predefines, and as what.

use std::collections::{BTreeMap, BTreeSet};

use crate::launch::{Arg, Call, Data, Element, Range, Value};
use crate::syntax::Scalar;
use crate::syntax::token::{self, TokenKind};

pub(crate) type Macros = BTreeMap<String, String>;

/// A kernel that writes `NAME=(VALUE)` lines into its one buffer.
pub(crate) struct Probe {
    pub source: String,
    pub call: Call,
}

const ROOM: usize = 1 << 16;

impl Probe {
    /// A compiler's own operators do not build without their operands, so a probe must not hold them.
    pub(super) fn can_ask(name: &str) -> bool {
        let operators = ["__has_", "__is_", "__VA_", "__building_module", "_Pragma"];
        name.is_ascii() && !operators.iter().any(|operator| name.starts_with(operator))
    }

    pub(super) fn new(names: &BTreeSet<String>) -> Probe {
        let lines: String = names
            .iter()
            .map(|name| format!("#ifdef {name}\n\"{name}=\" CLREDUCE_TEXT(({name})) \"\\n\"\n#endif\n"))
            .collect();
        let source = format!(
            "#define CLREDUCE_QUOTE(x) #x\n#define CLREDUCE_TEXT(x) CLREDUCE_QUOTE(x)\n\
             constant char text[] = \"\"\n{lines};\n\
             kernel void probe(global char *out) {{ for (uint i = 0; i < sizeof text && i < {ROOM}; i++) out[i] = text[i]; }}"
        );
        let out = Arg::buffer(Data::filled(Element::Number(Scalar::Char.into()), ROOM, Value::Integer(0)));
        Probe { source, call: Call { kernel: "probe".into(), range: Range::single(), args: vec![out] } }
    }

    /// Only numbers are expanded. Any other macro is defined as itself, so that tests see it and the text keeps it.
    pub fn read(buffer: &[u8]) -> Macros {
        let definition = |line: &str| {
            let (name, value) = line.strip_suffix(')')?.split_once("=(")?;
            let is_integer = |token: token::Token| {
                token.kind == TokenKind::Punctuation
                    || (token.kind == TokenKind::Number && !token.text.contains(['.', 'p']))
            };
            let is_expanded = !value.is_empty() && token::tokens(value).all(is_integer);
            Some((name.to_owned(), if is_expanded { value } else { name }.to_owned()))
        };
        crate::os::decode_text(buffer).lines().filter_map(definition).collect()
    }
}
