//! From text to tree. The only home of tree-sitter.

use std::cell::RefCell;
use std::collections::HashMap;

use tree_sitter::{Parser, TreeCursor};
use tree_sitter_language::LanguageFn;

use super::resolve::{self, Facts};
use super::token::{TokenKind, tokens};
use super::tree::Entry;
use super::{Kind, Program, Role, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Language {
    OpenCl,
    C,
}

unsafe extern "C" {
    fn tree_sitter_opencl() -> *const ();
}

// SAFETY: the function is tree-sitter's generated entry point, compiled by build.rs.
const OPENCL: LanguageFn = unsafe { LanguageFn::from_raw(tree_sitter_opencl) };

thread_local!(static PARSER: RefCell<Parser> = RefCell::default());

impl Program {
    pub fn parse(source: &str, language: Language) -> Program {
        let mut program = Program {
            source: source.to_owned(),
            language,
            tokens: Vec::new(),
            directives: Vec::new(),
            entries: Vec::new(),
            errors: 0,
            facts: Facts::default(),
        };
        for token in tokens(source) {
            let list = if token.kind == TokenKind::Directive { &mut program.directives } else { &mut program.tokens };
            list.push(token.span());
        }
        program.build(&HashMap::new());
        let respelled = program.casts_to_typedefs();
        if !respelled.is_empty() {
            program.build(&respelled);
        }
        program
    }

    /// No grammar can tell `(T)-x` from a subtraction, or `(T)(x)` from a call. Once the typedefs are
    /// known, the parser is shown a built-in type in the place of each such `T`.
    fn casts_to_typedefs(&self) -> HashMap<usize, &'static str> {
        let typedefs = self.symbols().filter(|symbol| symbol.kind() == SymbolKind::Typedef);
        let in_parentheses = typedefs.flat_map(|typedef| typedef.uses()).filter(|name| {
            let at = name.token_range().start;
            let is = |at: usize, text: &str| self.tokens.get(at).is_some_and(|span| self.source[span.clone()] == *text);
            is(at.wrapping_sub(1), "(")
                && is(at + 1, ")")
                && (name.role() != Role::Type || name.ty().vector().is_some())
        });
        in_parentheses
            .map(|name| (name.token_range().start, if name.ty().vector().is_some() { "int4" } else { "int" }))
            .collect()
    }

    fn build(&mut self, respelled: &HashMap<usize, &str>) {
        let (mut text, mut starts) = (String::new(), Vec::with_capacity(self.tokens.len()));
        for (index, span) in self.tokens.iter().enumerate() {
            starts.push(text.len());
            text += respelled.get(&index).unwrap_or(&&self.source[span.clone()]);
            text.push(' ');
        }
        let grammar = if self.language == Language::C { tree_sitter_c::LANGUAGE } else { OPENCL };
        let tree = PARSER.with_borrow_mut(|parser| {
            parser.set_language(&grammar.into()).expect("the grammar matches the tree-sitter library");
            parser.parse(&text, None).expect("a parser with a language and no deadline gives a tree")
        });
        let mut lowering = Lowering { program: self, starts, respelled, entries: Vec::new(), errors: 0 };
        lowering.walk(tree.walk());
        let errors = lowering.errors.max(usize::from(tree.root_node().has_error()));
        (self.entries, self.errors) = (lowering.entries, errors);
        self.facts = resolve::analyse(self);
    }
}

struct Lowering<'a> {
    program: &'a Program,
    starts: Vec<usize>,
    respelled: &'a HashMap<usize, &'a str>,
    entries: Vec<Entry>,
    errors: usize,
}

/// An open node of tree-sitter's: the entry that its children join, and a role that it passes to them.
#[derive(Clone, Copy)]
struct Open {
    entry: usize,
    role: Option<Role>,
}

impl Lowering<'_> {
    fn walk(&mut self, mut cursor: TreeCursor) {
        let all = 0..self.starts.len() as u32;
        self.entries.push(Entry { kind: Kind::Unit, role: Role::Item, parent: 0, end: 1, tokens: all });
        let mut open = vec![Open { entry: 0, role: None }];
        let mut arrived = cursor.goto_first_child();
        while let Some(&outer) = open.last() {
            if !arrived {
                self.entries[outer.entry].end = self.entries.len() as u32;
                open.pop();
                cursor.goto_parent();
                arrived = cursor.goto_next_sibling();
            } else if let Some(inner) = self.enter(&cursor, outer).filter(|_| cursor.goto_first_child()) {
                open.push(inner);
            } else {
                arrived = cursor.goto_next_sibling();
            }
        }
    }

    /// Adds the cursor's node, and says how to go on with its children.
    fn enter(&mut self, cursor: &TreeCursor, outer: Open) -> Option<Open> {
        let node = cursor.node();
        self.errors += usize::from(node.is_error() || node.is_missing());
        if !node.is_named() || node.byte_range().is_empty() {
            return None;
        }
        let parent = self.entries[outer.entry].kind;
        let role = outer.role.unwrap_or_else(|| role_of(cursor.field_name(), parent));
        let is_condition = role == Role::Condition && !matches!(parent, Kind::Conditional | Kind::For);
        let passed_on = match node.kind() {
            "argument_list" => Some(Role::Argument),
            "parameter_list" => Some(Role::Parameter),
            "else_clause" => Some(Role::Else),
            "parenthesized_expression" if is_condition && outer.role.is_none() => Some(role),
            "attribute_declaration" | "field_designator" | "subscript_designator" | "bitfield_clause" => {
                Some(if node.kind() == "field_designator" { Role::Member } else { Role::Size })
            }
            _ => None,
        };
        if passed_on.is_some() {
            return Some(Open { entry: outer.entry, role: passed_on });
        }
        let token_at = |offset: usize| self.starts.partition_point(|&start| start < offset) as u32;
        let tokens = token_at(node.start_byte())..token_at(node.end_byte());
        let was_respelled = tokens.len() == 1 && self.respelled.contains_key(&(tokens.start as usize));
        let kind = match kind_of(node.kind()) {
            Kind::Builtin if was_respelled || role == Role::Declarator => Kind::Name,
            kind => kind,
        };
        let entry = self.push(kind, role, outer.entry, tokens.clone());
        match kind {
            Kind::Name | Kind::Literal | Kind::Builtin | Kind::Qualifier => None,
            Kind::Unparsed | Kind::Opaque | Kind::Attribute => {
                for token in tokens {
                    let first = self.program.source.as_bytes()[self.program.tokens[token as usize].start];
                    if first.is_ascii_alphabetic() || first == b'_' {
                        self.push(Kind::Name, Role::Item, entry, token..token + 1);
                    }
                }
                self.entries[entry].end = self.entries.len() as u32;
                None
            }
            _ => Some(Open { entry, role: None }),
        }
    }

    fn push(&mut self, kind: Kind, role: Role, parent: usize, tokens: std::ops::Range<u32>) -> usize {
        let id = self.entries.len();
        self.entries.push(Entry { kind, role, parent: parent as u32, end: id as u32 + 1, tokens });
        id
    }
}

fn role_of(field: Option<&str>, parent: Kind) -> Role {
    match field {
        Some("type") => Role::Type,
        Some("declarator") => Role::Declarator,
        Some("name") if parent == Kind::Enumerator => Role::Declarator,
        Some("name") => Role::Tag,
        Some("size") => Role::Size,
        Some("value") if matches!(parent, Kind::Cast | Kind::Sizeof) => Role::Operand,
        Some("value") => Role::Value,
        Some("body") => Role::Body,
        Some("initializer") => Role::Start,
        Some("condition") => Role::Condition,
        Some("update") => Role::Update,
        Some("consequence") => Role::Then,
        Some("alternative") => Role::Else,
        Some("left") => Role::Left,
        Some("right") => Role::Right,
        Some("argument" | "function") => Role::Operand,
        Some("index") => Role::Index,
        Some("field" | "designator") => Role::Member,
        Some("label") => Role::Label,
        _ => match parent {
            Kind::Wrapped => Role::Declarator,
            Kind::Labelled | Kind::Attributed => Role::Body,
            Kind::Evaluate | Kind::Return => Role::Value,
            _ => Role::Item,
        },
    }
}

fn kind_of(name: &str) -> Kind {
    match name {
        "identifier" | "type_identifier" | "field_identifier" | "statement_identifier" => Kind::Name,
        "number_literal" | "char_literal" | "string_literal" | "concatenated_string" => Kind::Literal,
        "true" | "false" | "null" => Kind::Literal,
        "parenthesized_expression" => Kind::Parentheses,
        "binary_expression" => Kind::Binary,
        "unary_expression" | "pointer_expression" => Kind::Unary,
        "update_expression" => Kind::Step,
        "assignment_expression" => Kind::Assign,
        "comma_expression" => Kind::Comma,
        "conditional_expression" => Kind::Conditional,
        "cast_expression" => Kind::Cast,
        "sizeof_expression" | "alignof_expression" => Kind::Sizeof,
        "call_expression" => Kind::Call,
        "subscript_expression" => Kind::Index,
        "field_expression" => Kind::Member,
        "vector_literal" => Kind::Vector,
        "compound_literal_expression" => Kind::CompoundLiteral,
        "initializer_list" => Kind::List,
        "initializer_pair" => Kind::Designated,
        "compound_statement" => Kind::Block,
        "expression_statement" => Kind::Evaluate,
        "if_statement" => Kind::If,
        "switch_statement" => Kind::Switch,
        "case_statement" => Kind::Case,
        "while_statement" => Kind::While,
        "do_statement" => Kind::Do,
        "for_statement" => Kind::For,
        "return_statement" => Kind::Return,
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "goto_statement" => Kind::Goto,
        "labeled_statement" => Kind::Labelled,
        "attributed_statement" => Kind::Attributed,
        "function_definition" => Kind::Function,
        "declaration" | "empty_declaration" => Kind::Declaration,
        "type_definition" => Kind::Typedef,
        "field_declaration" => Kind::Field,
        "parameter_declaration" => Kind::Parameter,
        "enumerator" => Kind::Enumerator,
        "type_qualifier" | "storage_class_specifier" | "ms_pointer_modifier" => Kind::Qualifier,
        "attribute_specifier" => Kind::Attribute,
        "primitive_type" | "sized_type_specifier" | "vector_type" => Kind::Builtin,
        "struct_specifier" | "union_specifier" => Kind::Record,
        "enum_specifier" => Kind::Enum,
        "field_declaration_list" | "enumerator_list" => Kind::Members,
        "type_descriptor" => Kind::TypeName,
        "init_declarator" => Kind::Initialised,
        "pointer_declarator" | "abstract_pointer_declarator" => Kind::PointerTo,
        "array_declarator" | "abstract_array_declarator" => Kind::ArrayOf,
        "function_declarator" | "abstract_function_declarator" => Kind::FunctionOf,
        "parenthesized_declarator" | "abstract_parenthesized_declarator" | "attributed_declarator" => Kind::Wrapped,
        "ERROR" => Kind::Unparsed,
        _ => Kind::Opaque,
    }
}

/// The cases of `tree-sitter test`, against the committed parser.
#[test]
fn the_grammar_reads_its_corpus() {
    let corpus = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/grammars/opencl/test/corpus")).unwrap();
    let text: String = corpus.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let (mut parser, fields) = (Parser::new(), regex::regex!(r"\w+: |\s"));
    parser.set_language(&OPENCL.into()).unwrap();
    let cases: Vec<(&str, &str)> =
        text.split("==================").filter_map(|part| part.split_once("\n---\n")).collect();
    assert!(cases.len() >= 13);
    for (source, tree) in cases {
        let parsed = parser.parse(source, None).unwrap().root_node().to_sexp();
        assert_eq!(fields.replace_all(&parsed, ""), fields.replace_all(tree, ""), "{source}");
    }
}
