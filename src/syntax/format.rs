//! Lays a program out to be read. It changes only white space, and drops comments.

use super::token::tokens;
use super::{Kind, Node, Program, Role};

const WIDTH: usize = 100;
const INDENT: &str = "  ";
/// Deeper code is not indented further, so that the output stays linear in the input.
const DEEPEST_INDENT: usize = 30;

/// What comes before a token.
#[derive(Clone, Copy, PartialEq)]
enum Separator {
    Space,
    Nothing,
    Line { indent: usize },
    Paragraph,
}

impl Program {
    pub fn format(&self) -> String {
        let gaps = self.gaps();
        let mut directives = self.directives.iter().peekable();
        let mut out = Writer { text: String::new(), indent: 0, line_start: 0 };
        let mut previous = "";
        for (span, mut gap) in self.tokens.iter().zip(gaps) {
            let token = &self.source[span.clone()];
            while let Some(directive) = directives.next_if(|directive| directive.start < span.start) {
                out.start_line(0, gap == Separator::Paragraph);
                out.text += &self.source[directive.clone()];
                gap = match gap {
                    Separator::Line { .. } => gap,
                    _ => Separator::Line { indent: if gap == Separator::Paragraph { 0 } else { out.indent + 1 } },
                };
            }
            match gap {
                Separator::Paragraph => out.start_statement(0, true),
                // A `#` at the start of a line would become a directive.
                Separator::Line { indent } if token != "#" => out.start_statement(indent, false),
                Separator::Nothing if stay_apart(previous, token) => {}
                _ if previous == "," && out.text.len() - out.line_start > WIDTH - 20 => {
                    out.start_line(out.indent + 2, false)
                }
                _ if out.text.is_empty() => {}
                _ => out.text.push(' '),
            }
            out.text += token;
            previous = token;
        }
        for directive in directives {
            out.start_line(0, false);
            out.text += &self.source[directive.clone()];
        }
        out.text + "\n"
    }

    fn gaps(&self) -> Vec<Separator> {
        let mut gaps = vec![Separator::Space; self.tokens.len() + 1];
        for (index, token) in self.root().tokens().enumerate() {
            let follows_comma = index > 0 && &self.source[self.tokens[index - 1].clone()] == ",";
            if matches!(token, "," | ";" | ")" | "]" | "[" | "." | "->") && !follows_comma {
                gaps[index] = Separator::Nothing;
            }
            if matches!(token, "(" | "[" | "." | "->" | "__attribute__") {
                gaps[index + 1] = Separator::Nothing;
            }
        }
        let mut indents = vec![0; self.entries.len()];
        let mut after_function = false;
        for node in self.nodes().skip(1) {
            let parent = node.parent();
            let first = node.token_range().start;
            let mut indent = indents[parent.id()];
            if parent.kind() == Kind::Unit {
                let is_function = node.kind() == Kind::Function;
                gaps[first] =
                    if is_function || after_function { Separator::Paragraph } else { Separator::Line { indent: 0 } };
                after_function = is_function;
            } else if let Some(deeper) = line_of_its_own(node) {
                indent += deeper;
                let is_label = matches!(node.kind(), Kind::Case | Kind::Labelled);
                gaps[first] = Separator::Line { indent: indent.saturating_sub(usize::from(is_label)) };
            }
            indents[node.id()] = indent;
            shape(node, indent, &mut gaps);
        }
        gaps
    }
}

/// How much deeper than its parent a node is indented, if it starts a line.
fn line_of_its_own(node: Node) -> Option<usize> {
    match (node.parent().kind(), node.role()) {
        (Kind::Block | Kind::Members, _) => Some(1),
        _ if !node.is_statement() || node.kind() == Kind::Block => None,
        (Kind::If, Role::Else) if node.kind() == Kind::If => None,
        (Kind::Labelled | Kind::Attributed | Kind::Case, _) => Some(0),
        _ => (node.token_count() > 1).then_some(1),
    }
}

/// Sets the gaps between a node's own tokens.
fn shape(node: Node, indent: usize, gaps: &mut [Separator]) {
    let range = node.token_range();
    let first = range.start;
    let last = range.end.saturating_sub(1);
    let after = |role| node.child(role).map(|child| child.token_range().end);
    let mut glue = |index: Option<usize>| {
        if let Some(gap) = index.and_then(|index| gaps.get_mut(index)) {
            *gap = Separator::Nothing;
        }
    };
    match node.kind() {
        Kind::Step if node.precedence() == 15 => glue(Some(last)),
        Kind::Unary | Kind::Step | Kind::PointerTo => glue(Some(first + 1)),
        Kind::Sizeof | Kind::Typeof | Kind::Reinterpret | Kind::ConvertVector | Kind::Generic
            if node.tokens().nth(1) == Some("(") =>
        {
            glue(Some(first + 1))
        }
        Kind::Cast | Kind::Vector | Kind::CompoundLiteral => glue(after(Role::Type).map(|bracket| bracket + 1)),
        Kind::Call => glue(after(Role::Operand)),
        Kind::FunctionOf => glue(after(Role::Declarator)),
        Kind::Labelled => glue(Some(first + 1)),
        Kind::Case => glue(after(Role::Right).or(after(Role::Value)).or(Some(first + 1))),
        Kind::Attribute => node.children().for_each(|word| glue(Some(word.token_range().end))),
        Kind::List => {
            glue(Some(first + 1));
            glue(Some(last));
        }
        Kind::Block | Kind::Members => {
            gaps[last] = if range.len() == 2 { Separator::Nothing } else { Separator::Line { indent } }
        }
        Kind::If | Kind::Do => {
            let inner = node.child(Role::Then).or(node.child(Role::Body));
            if let Some(inner) =
                inner.filter(|inner| inner.kind() != Kind::Block && inner.token_range().end < range.end)
            {
                gaps[inner.token_range().end] = Separator::Line { indent };
            }
        }
        Kind::Unparsed => {
            for (index, _) in range.zip(node.tokens()).filter(|(_, token)| matches!(*token, ";" | "{" | "}")) {
                gaps[index + 1] = Separator::Line { indent };
            }
        }
        _ => {}
    }
}

/// Whether two tokens are still the same two with nothing between them.
fn stay_apart(left: &str, right: &str) -> bool {
    let is_bracket = |token: &str| matches!(token, "(" | ")" | "[" | "]" | "," | ";" | "");
    is_bracket(left) || is_bracket(right) || {
        let joined = format!("{left}{right}");
        joined != ".." && tokens(&joined).map(|token| token.text).eq([left, right])
    }
}

struct Writer {
    text: String,
    indent: usize,
    line_start: usize,
}

impl Writer {
    fn start_statement(&mut self, indent: usize, after_blank_line: bool) {
        self.indent = indent;
        self.start_line(indent, after_blank_line);
    }

    fn start_line(&mut self, indent: usize, after_blank_line: bool) {
        if !self.text.is_empty() {
            self.text += if after_blank_line { "\n\n" } else { "\n" };
        }
        self.line_start = self.text.len();
        self.text += &INDENT.repeat(indent.min(DEEPEST_INDENT));
    }
}
