//! Replaces all that is the author's. It makes nothing smaller, so it is not in the list of passes.
//!
//! `float blur(float radius) {…}` → `float f1(float v1) {…}`

use std::collections::{BTreeSet, HashMap, HashSet};

use super::public::{is_plain_literal, is_public_pragma, is_public_word, is_swizzle};
use crate::case::{Case, Edit, Patch};
use crate::launch::{Arg, Data, Value};
use crate::syntax::token::{self, Token, TokenKind};
use crate::syntax::{Kind, Node, Span, SymbolKind, Type};

/// A part of a case that may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Private {
    /// The content of the buffer or image at this argument.
    Data(usize),
    Option(String),
    /// A string, a comment or a directive.
    Text(String),
    /// A name that the source does not declare.
    Foreign(String),
    Name(String),
}

impl Private {
    /// As it stands in the case. Data has no such form.
    pub fn spelling(&self) -> Option<&str> {
        match self {
            Private::Data(_) => None,
            Private::Option(text) | Private::Text(text) | Private::Foreign(text) | Private::Name(text) => Some(text),
        }
    }
}

pub(crate) struct Anonymous {
    pub case: Case,
    pub replaced: BTreeSet<Private>,
    /// Each name's replacement.
    pub names: HashMap<String, String>,
}

/// Names are replaced by their spelling and not by scope, so that unparsed regions and macros are covered too.
pub(crate) fn anonymous(case: &Case, kept: &BTreeSet<Private>) -> Anonymous {
    let mut hider = Hider::new(case, kept);
    hider.hide_comments(case.source(), 0);
    for token in token::tokens(case.source()) {
        match token.kind {
            TokenKind::Directive => hider.hide_directive(token),
            _ => hider.hide_token(token),
        }
    }
    let mut hidden = Patch::of([&hider.edits.drain(..).collect()]).apply(case);
    hidden.launch.options = case
        .launch
        .options
        .retaining(|option| option.is_standard() || !hider.hides(Private::Option(option.to_string())));
    if let Some(call) = &mut hidden.launch.call {
        call.kernel = hider.names.get(&call.kernel).cloned().unwrap_or(call.kernel.clone());
        for (index, arg) in call.args.iter_mut().enumerate() {
            // A single number is no text, and the report lists it.
            let is_number = matches!(arg, Arg::Value(data) if data.bytes.len() <= 8);
            let Some(data) = arg.data().filter(|_| !is_number) else { continue };
            let zeros = || Data::filled(data.element.clone(), data.count(), Value::Integer(0));
            // Either way, this drops the expected output.
            *arg = arg.with_data(if !data.is_plain() && hider.hides(Private::Data(index)) {
                zeros()
            } else {
                data.clone()
            });
        }
    }
    Anonymous { case: hidden, replaced: hider.replaced, names: hider.names }
}

struct Hider<'a> {
    kept: &'a BTreeSet<Private>,
    launched: Option<&'a str>,
    /// Each declared name, with how its replacement starts.
    declared: HashMap<&'a str, &'static str>,
    /// Where a built-in stands, though the author may have used its name for a variable or a field too.
    builtins: HashSet<usize>,
    previous: &'a str,
    counts: HashMap<&'static str, usize>,
    edits: Vec<Edit>,
    replaced: BTreeSet<Private>,
    names: HashMap<String, String>,
}

impl<'a> Hider<'a> {
    fn new(case: &'a Case, kept: &'a BTreeSet<Private>) -> Hider<'a> {
        let program = case.program();
        let mut declared = HashMap::new();
        let macros =
            token::tokens(case.source()).filter(|token| token.kind == TokenKind::Directive).filter_map(|token| {
                let mut words = token::directive_tokens(token.text).map(|word| word.text);
                (words.next()? == "define").then_some((words.next()?, "M"))
            });
        for (name, prefix) in program.symbols().map(|symbol| (symbol.name(), prefix(symbol.kind()))).chain(macros) {
            declared.entry(name).or_insert(prefix);
        }
        declared.remove("main");
        let builtins = program.all(Kind::Name).filter(|name| is_builtin(*name)).map(|name| name.span().start).collect();
        let launched = case.launch.call.as_ref().map(|call| call.kernel.as_str());
        Hider {
            kept,
            launched,
            declared,
            builtins,
            previous: Default::default(),
            counts: Default::default(),
            edits: Default::default(),
            replaced: Default::default(),
            names: Default::default(),
        }
    }

    fn hides(&mut self, part: Private) -> bool {
        let is_hidden = !self.kept.contains(&part);
        self.replaced.extend(is_hidden.then_some(part));
        is_hidden
    }

    fn hide_text(&mut self, span: Span, text: &str, replacement: &str) {
        if text != replacement && self.hides(Private::Text(text.trim().into())) {
            self.edits.push(Edit::new().replace(span, replacement));
        }
    }

    /// `text` starts at `offset` in the source.
    fn hide_comments(&mut self, text: &str, offset: usize) {
        for gap in token::comments(text) {
            self.hide_text(gap.start + offset..gap.end + offset, &text[gap], if offset == 0 { "\n" } else { " " });
        }
    }

    fn hide_directive(&mut self, directive: Token<'a>) {
        let placed = |word: Token<'a>| Token { start: word.start + directive.start, ..word };
        let words: Vec<Token> = token::directive_tokens(directive.text).map(placed).collect();
        let plain = words.iter().map(|word| word.text).collect::<Vec<_>>().join(" ");
        let is_code = regex::regex!(r"^(define|undef|if|ifdef|ifndef|elif|else|endif)\b").is_match(&plain);
        if !is_code && !is_public_pragma(&plain) && self.hides(Private::Text(format!("#{plain}"))) {
            return self.edits.push(Edit::new().delete(directive.span()));
        }
        self.hide_comments(&directive.text[1..], directive.start + 1);
        if is_code {
            words.into_iter().skip(1).for_each(|word| self.hide_token(word));
        }
    }

    fn hide_token(&mut self, token: Token<'a>) {
        let follows_dot = std::mem::replace(&mut self.previous, token.text) == ".";
        match token.kind {
            TokenKind::Word if !self.builtins.contains(&token.start) => self.hide_word(token, follows_dot),
            TokenKind::Quoted if token.text.starts_with('"') => {
                self.hide_text(token.span(), token.text, &blank_string(token.text))
            }
            TokenKind::Quoted | TokenKind::Number if !is_plain_literal(token.text) => {
                self.hide_text(token.span(), token.text, "0")
            }
            _ => {}
        }
    }

    fn hide_word(&mut self, word: Token<'a>, follows_dot: bool) {
        let (part, prefix) = match self.declared.get(word.text) {
            Some(prefix) => (Private::Name(word.text.into()), *prefix),
            None if is_public_word(word.text) || (follows_dot && is_swizzle(word.text)) => return,
            None => (Private::Foreign(word.text.into()), "u"),
        };
        if !self.hides(part) {
            return;
        }
        let is_free = |name: &String| {
            ![Private::Name, Private::Foreign].iter().any(|kind| self.kept.contains(&kind(name.clone())))
        };
        // Numbered in order of appearance.
        let numbered = std::iter::repeat_with(|| {
            format!("{prefix}{}", self.counts.entry(prefix).and_modify(|count| *count += 1).or_insert(1))
        });
        let mut candidates = (Some(word.text) == self.launched).then(|| "k".to_owned()).into_iter().chain(numbered);
        let name = self.names.entry(word.text.into()).or_insert_with(|| candidates.find(is_free).unwrap_or_default());
        self.edits.push(Edit::new().replace(word.span(), &**name));
    }
}

fn prefix(kind: SymbolKind) -> &'static str {
    match kind {
        SymbolKind::Variable | SymbolKind::Parameter => "v",
        SymbolKind::Function => "f",
        SymbolKind::Typedef | SymbolKind::Tag => "T",
        SymbolKind::Field => "m",
        SymbolKind::Enumerator => "E",
        SymbolKind::Label => "L",
    }
}

fn is_builtin(name: Node) -> bool {
    let parent = name.parent();
    let is_lane = parent.kind() == Kind::Member
        && parent.children().next().is_some_and(|owner| owner.ty().innermost().vector().is_some());
    let is_called = parent.callee() == Some(name) && *parent.ty() != Type::Unknown;
    name.symbol().is_none()
        && if is_lane {
            is_swizzle(name.text())
        } else {
            (is_called || parent.kind() == Kind::Attribute) && is_public_word(name.text())
        }
}

/// Keeps the conversions and line ends that `printf` needs, and the length.
fn blank_string(literal: &str) -> String {
    let kept =
        regex::regex!(r#"%[-+ #0]*[0-9]*(\.[0-9]+)?(v[0-9]+)?(hh|hl|h|l)?[diouxXfFeEgGaAcsp%]|\\n|(?<other>\\.|[^ ])"#);
    let blank = kept.replace_all(&literal[1..literal.len() - 1], |found: &regex::Captures| {
        if found.name("other").is_some() { "_".into() } else { found[0].to_owned() }
    });
    format!("\"{blank}\"")
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn leaves_only_opencls_own_names() {
        let source = "#pragma secret\ntypedef struct { int x; } Secret; // secret\n\
                      kernel void blur(global Secret *min, int2 v) { min->x = v.x; printf(\"secret %d\\n\", 1); }\n\
                      int g(int a) { return min(a, 1); }";
        let after = anonymous(&case(source, "kernel = 'blur'\nglobal = [1]"), &BTreeSet::new()).case;
        let wanted = "typedef struct { int m1; } T1; kernel void k(global T1 *v1, int2 v2) { v1->m1 = v2.x; printf(\"______ %d\\n\", 1); } \
                      int f1(int v3) { return min(v3, 1); }";
        assert_eq!(spaced(after.source()), spaced(wanted));
        assert!(!after.source().contains("secret"));
        assert_eq!(after.launch.call.unwrap().kernel, "k");
    }

    #[test]
    fn nothing_stays_for_being_unknown() {
        let source = "#pragma OPENCL EXTENSION cl_secret : enable\n#pragma unroll 4 // secret\n#include <secret.h>\n\
            #define A(secret) secret /* secret */\n#ifdef SECRET\n#error secret\n#endif\n# 1 \"secret.cl\"\n\
            __attribute__((secret(secret2), annotate(\"secret\"))) void f(int2 v) { secret_t x = __builtin_secret(v.secret, 'secret', 1secret); @ secret }";
        let unparsed = case("", "options = '-Wsecret -cl-secret -cl-mad-enable'").with_source(source.into());
        let after = anonymous(&unparsed, &BTreeSet::new()).case;
        assert!(!after.source().to_lowercase().contains("secret"), "{}", after.source());
        assert!(after.source().contains("#pragma unroll 4") && after.source().contains("annotate"));
        assert_eq!(after.launch.options.to_string(), "-cl-mad-enable");
    }

    #[test]
    fn what_is_kept_keeps_its_spelling_to_itself() {
        let kept = [Private::Name("v1".into()), Private::Foreign("vendor".into())].into();
        let after = anonymous(&case("void f(int a, int v1) { vendor(a, other); }", ""), &kept);
        assert_eq!(spaced(after.case.source()), spaced("void f1(int v2, int v1) { vendor(v2, u1); }"));
        assert_eq!(after.replaced.len(), 3);
    }
}
