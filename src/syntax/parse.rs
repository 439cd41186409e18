//! From text to tree. The only home of tree-sitter.

use std::cell::RefCell;

use tree_sitter::{Parser, TreeCursor};
use tree_sitter_language::LanguageFn;

use super::casts::{self, Respellings};
use super::facts::Facts;
use super::resolve;
use super::token::{TokenKind, tokens};
use super::tree::NodeEntry;
use super::{Kind, Program, Role};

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
            errors: Vec::new(),
            facts: Facts::default(),
        };
        for token in tokens(source) {
            let list = if token.kind == TokenKind::Directive { &mut program.directives } else { &mut program.tokens };
            list.push(token.span());
        }
        let guessed = casts::guess(&program);
        program.build(&guessed);
        let known = casts::find(&program);
        if known != guessed {
            program.build(&known);
        }
        program
    }

    fn build(&mut self, respelled: &Respellings) {
        let mut text = String::new();
        let mut starts = Vec::with_capacity(self.tokens.len());
        for (index, span) in self.tokens.iter().enumerate() {
            starts.push(text.len());
            text += match &self.source[span.clone()] {
                "__signed" | "__signed__" => "signed",
                token => respelled.get(&index).unwrap_or(&token),
            };
            text.push(' ');
        }
        let grammar = if self.language == Language::C { tree_sitter_c::LANGUAGE } else { OPENCL };
        let tree = PARSER.with_borrow_mut(|parser| {
            parser.set_language(&grammar.into()).expect("the grammar matches the tree-sitter library");
            parser.parse(&text, None).expect("a parser with a language and no deadline gives a tree")
        });
        let mut builder =
            TreeBuilder { program: self, starts, next_token: 0, respelled, entries: Vec::new(), errors: Vec::new() };
        builder.walk(tree.walk());
        if builder.errors.is_empty() && tree.root_node().has_error() {
            builder.errors.push((0, None));
        }
        let TreeBuilder { entries, errors, .. } = builder;
        self.entries = entries;
        self.errors = errors;
        self.facts = resolve::analyse(self);
    }
}

struct TreeBuilder<'a> {
    program: &'a Program,
    starts: Vec<usize>,
    /// No node that is yet to come starts before this token.
    next_token: usize,
    respelled: &'a Respellings,
    entries: Vec<NodeEntry>,
    errors: Vec<(usize, Option<&'static str>)>,
}

/// An open node of tree-sitter's: the entry that its children join, and a role that it passes to them.
#[derive(Clone, Copy)]
struct OpenNode {
    entry: usize,
    role: Option<Role>,
}

impl TreeBuilder<'_> {
    fn walk(&mut self, mut cursor: TreeCursor) {
        let all = 0..self.starts.len() as u32;
        self.entries.push(NodeEntry { kind: Kind::Unit, role: Role::Item, parent: 0, end: 1, tokens: all });
        let mut open = vec![OpenNode { entry: 0, role: None }];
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
    fn enter(&mut self, cursor: &TreeCursor, outer: OpenNode) -> Option<OpenNode> {
        let node = cursor.node();
        if node.is_missing() {
            let expected = [";", ")", "]", "}", ":"].into_iter().find(|token| *token == node.kind());
            self.errors.push((outer.entry, expected));
        }
        if !node.is_named() || node.byte_range().is_empty() {
            return None;
        }
        let name = node.kind();
        let parent = self.entries[outer.entry].kind;
        let role = outer.role.unwrap_or_else(|| role_of(cursor.field_name(), parent));
        let is_condition = role == Role::Condition && !matches!(parent, Kind::Conditional | Kind::For);
        let passed_on = match name {
            "argument_list" | "gnu_asm_input_operand_list" | "gnu_asm_input_operand" => Some(Role::Argument),
            "gnu_asm_output_operand_list" | "gnu_asm_output_operand" => Some(Role::Left),
            "parameter_list" => Some(Role::Parameter),
            "else_clause" => Some(Role::Else),
            "parenthesized_expression" if is_condition && outer.role.is_none() => Some(role),
            "field_designator" => Some(Role::Member),
            "subscript_range_designator" => Some(Role::Index),
            "attribute_declaration" | "subscript_designator" | "bitfield_clause" => Some(Role::Size),
            _ if parent == Kind::Asm && !node.is_error() && cursor.field_name() != Some("value") => return None,
            _ if name == "string_literal" && parent == Kind::Declaration => return None,
            _ => None,
        };
        if passed_on.is_some() {
            return Some(OpenNode { entry: outer.entry, role: passed_on });
        }
        let tokens = self.tokens_in(node.byte_range());
        let was_respelled = || tokens.len() == 1 && self.respelled.contains_key(&(tokens.start as usize));
        let kind = match kind_of(name) {
            Kind::Builtin | Kind::Literal if role == Role::Declarator || was_respelled() => Kind::Name,
            kind => kind,
        };
        if (parent, kind) == (Kind::Parentheses, Kind::Block) {
            self.entries[outer.entry].kind = Kind::StatementExpression;
        }
        let entry = self.push(kind, role, outer.entry, tokens.clone());
        // tree-sitter-c reads an attribute as a call.
        let is_whole = matches!(kind, Kind::Unparsed | Kind::Opaque)
            || (kind == Kind::Attribute && self.program.language == Language::C);
        if node.is_error() {
            self.errors.push((entry, None));
        }
        if is_whole {
            for token in tokens {
                let first = self.program.source.as_bytes()[self.program.tokens[token as usize].start];
                if first.is_ascii_alphabetic() || first == b'_' {
                    self.push(Kind::Name, Role::Item, entry, token..token + 1);
                }
            }
            self.entries[entry].end = self.entries.len() as u32;
        }
        let is_leaf = is_whole || matches!(kind, Kind::Name | Kind::Literal | Kind::Builtin | Kind::Qualifier);
        (!is_leaf).then_some(OpenNode { entry, role: None })
    }

    fn tokens_in(&mut self, bytes: std::ops::Range<usize>) -> std::ops::Range<u32> {
        self.next_token += self.starts[self.next_token..].iter().take_while(|&&start| start < bytes.start).count();
        // No token is shorter than a byte, which keeps the search short for a small node.
        let near = &self.starts[self.next_token..self.starts.len().min(self.next_token + bytes.len())];
        self.next_token as u32..(self.next_token + near.partition_point(|&start| start < bytes.end)) as u32
    }

    fn push(&mut self, kind: Kind, role: Role, parent: usize, tokens: std::ops::Range<u32>) -> usize {
        let id = self.entries.len();
        self.entries.push(NodeEntry { kind, role, parent: parent as u32, end: id as u32 + 1, tokens });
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
        Some("parameter") => Role::Argument,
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
        "parenthesized_expression" | "extension_expression" => Kind::Parentheses,
        "binary_expression" => Kind::Binary,
        "unary_expression" | "pointer_expression" => Kind::Unary,
        "update_expression" => Kind::Step,
        "assignment_expression" => Kind::Assign,
        "comma_expression" => Kind::Comma,
        "conditional_expression" => Kind::Conditional,
        "cast_expression" => Kind::Cast,
        "sizeof_expression" | "alignof_expression" | "type_query" => Kind::Sizeof,
        "reinterpretation" => Kind::Reinterpret,
        "vector_conversion" => Kind::ConvertVector,
        "generic_expression" => Kind::Generic,
        "gnu_asm_expression" => Kind::Asm,
        "typeof_specifier" => Kind::Typeof,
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
        "declaration" | "empty_declaration" | "static_assertion" => Kind::Declaration,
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
    let mut parser = Parser::new();
    let fields = regex::regex!(r"\w+: |\s");
    parser.set_language(&OPENCL.into()).unwrap();
    let cases: Vec<(&str, &str)> =
        text.split("==================").filter_map(|part| part.split_once("\n---\n")).collect();
    assert!(cases.len() >= 13);
    for (source, tree) in cases {
        let parsed = parser.parse(source, None).unwrap().root_node().to_sexp();
        assert_eq!(fields.replace_all(&parsed, ""), fields.replace_all(tree, ""), "{source}");
    }
}
