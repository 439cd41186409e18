//! Reading a file line by line, and obeying its `#` lines.

use std::rc::Rc;

use super::condition;
use super::definition::Macro;
use super::error::{Result, error};
use super::state::{Conditional, Meaning, Preprocessor};
use super::token::{PpToken, PpTokenKind, Spacing};
use crate::source::map::Origin;

impl Preprocessor {
    /// The next token outside directives, from this file or from the one that included it.
    pub fn next_in_file(&mut self) -> Result<PpToken> {
        loop {
            let token = self.lex()?;
            match token.kind {
                PpTokenKind::Hash if token.gap == Spacing::Line => {
                    if let Some(pragma) = self.directive(token)? {
                        return Ok(pragma);
                    }
                }
                PpTokenKind::End => {
                    if let Some(open) = self.frame().conditionals.pop() {
                        return error(open.directive, "this conditional has no `#endif`");
                    }
                    self.warn_of_swallowed_lines();
                    if self.frames.len() == 1 {
                        return Ok(token);
                    }
                    self.flatten(None);
                    self.frames.pop();
                }
                _ => return Ok(token),
            }
        }
    }

    fn warn_of_swallowed_lines(&mut self) {
        for line in std::mem::take(&mut self.frame().lexer.swallowed) {
            self.warn(line, "this line is part of a comment, because the `//` line above ends in a backslash".into());
        }
    }

    fn next_on_line(&mut self) -> Result<Option<PpToken>> {
        if self.frame().lexer.is_at_line_end()? { Ok(None) } else { self.lex().map(Some) }
    }

    fn rest_of_line(&mut self) -> Result<Vec<PpToken>> {
        self.work.start_use();
        let mut line = Vec::new();
        while let Some(token) = self.next_on_line()? {
            self.work.add(1, token)?;
            line.push(token);
        }
        Ok(line)
    }

    /// Returns a pragma that stays in the text.
    fn directive(&mut self, hash: PpToken) -> Result<Option<PpToken>> {
        let Some(word) = self.next_on_line()? else { return Ok(None) };
        let line = self.rest_of_line()?;
        let whole =
            PpToken { origin: Origin::written(hash.origin.start, line.last().unwrap_or(&word).origin.end), ..hash };
        match &self.symbols[word] {
            "define" => {
                let name = self.macro_name(word, &line)?;
                let definition = Macro::parse(name, &line[1..], &mut self.symbols)?;
                self.name(name.symbol).meaning = Meaning::Macro(Rc::new(definition));
            }
            "undef" => {
                let name = self.macro_name(word, &line)?;
                self.name(name.symbol).meaning = Meaning::Undefined;
            }
            "if" | "ifdef" | "ifndef" => {
                self.frame().conditionals.push(Conditional { directive: whole, has_else: false });
                if !self.holds(word, &line)? {
                    self.skip_groups(whole, true)?;
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                self.start_alternative(word)?;
                self.skip_groups(whole, false)?;
            }
            "endif" => {
                if self.frame().conditionals.pop().is_none() {
                    return error(word, "`#endif` without `#if`");
                }
            }
            "include" | "include_next" => self.include(word, &line, whole)?,
            "pragma" => return self.pragma(&line, whole),
            "line" => {
                let line = self.expand(&line)?;
                self.renumber(&line, whole)?;
            }
            "error" => return error(whole, format!("#error {}", self.spell(&line)?)),
            "warning" => {
                let message = format!("#warning {}", self.spell(&line)?);
                self.warn(whole.origin, message);
            }
            "ident" | "sccs" => {}
            // `# 12 "file"`, as another preprocessor leaves it.
            _ if word.kind == PpTokenKind::Number => self.renumber(&[&[word], &line[..]].concat(), whole)?,
            other => return error(word, format!("`#{other}` is not a directive")),
        }
        Ok(None)
    }

    fn macro_name(&self, directive: PpToken, line: &[PpToken]) -> Result<PpToken> {
        match line.first().copied() {
            Some(name) if name.kind == PpTokenKind::Name && &self.symbols[name] != "defined" => Ok(name),
            other => error(other.unwrap_or(directive), format!("`#{}` needs a macro's name", &self.symbols[directive])),
        }
    }

    fn renumber(&mut self, line: &[PpToken], whole: PpToken) -> Result<()> {
        let Some(number) = line.first().and_then(|&number| self.symbols[number].parse::<u32>().ok()) else {
            return error(whole, "`#line` needs a line number");
        };
        let name = line.get(1).and_then(|&name| self.string_value(name));
        self.work.add(name.as_ref().map_or(0, String::len), whole)?;
        self.files.renumber(whole.origin.end - 1, name.as_deref(), number as usize);
        Ok(())
    }

    /// Whether the group after `directive` is to be read.
    fn holds(&mut self, directive: PpToken, line: &[PpToken]) -> Result<bool> {
        match &self.symbols[directive] {
            "else" => Ok(true),
            "ifdef" | "elifdef" => Ok(self.is_defined(self.macro_name(directive, line)?)),
            "ifndef" | "elifndef" => Ok(!self.is_defined(self.macro_name(directive, line)?)),
            _ => {
                self.expands_predefined = true;
                let tokens = self.expand_with(line, Preprocessor::next_in_condition)?;
                self.expands_predefined = false;
                condition::holds(&tokens, line.last().copied().unwrap_or(directive), &self.symbols)
            }
        }
    }

    fn next_in_condition(&mut self) -> Result<PpToken> {
        let token = self.next()?;
        self.work.add(self.symbols[token].len(), token)?;
        if token.kind != PpTokenKind::Name {
            return Ok(token);
        }
        if &self.symbols[token] != "defined" {
            self.is_defined(token);
            return Ok(token);
        }
        let first = self.next_unexpanded()?;
        let name = if first.kind == PpTokenKind::Open { self.next_unexpanded()? } else { first };
        if name.kind != PpTokenKind::Name
            || (first.kind == PpTokenKind::Open && self.next_unexpanded()?.kind != PpTokenKind::Close)
        {
            return error(token, "`defined` needs a macro's name, alone or in brackets");
        }
        let value = if self.is_defined(name) { "1" } else { "0" };
        Ok(self.token(PpTokenKind::Number, value, token))
    }

    fn start_alternative(&mut self, directive: PpToken) -> Result<()> {
        let is_else = &self.symbols[directive] == "else";
        let problem = match self.frame().conditionals.last_mut() {
            None => "without `#if`",
            Some(Conditional { has_else: true, .. }) => "after `#else`",
            Some(open) => {
                open.has_else = is_else;
                return Ok(());
            }
        };
        error(directive, format!("`#{}` {problem}", &self.symbols[directive]))
    }

    /// Skips to the open conditional's `#endif` or, if `wants_one`, to its first group that holds.
    fn skip_groups(&mut self, from: PpToken, wants_one: bool) -> Result<()> {
        let mut last = from;
        let mut depth = 0_usize;
        while self.frame().lexer.skip_to_directive()? {
            let Some(word) = self.next_on_line()? else { continue };
            last = word;
            match &self.symbols[word] {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "endif" => {
                    self.frame().conditionals.pop();
                    break;
                }
                "elif" | "elifdef" | "elifndef" | "else" if depth == 0 => {
                    self.start_alternative(word)?;
                    let line = self.rest_of_line()?;
                    if wants_one && self.holds(word, &line)? {
                        break;
                    }
                }
                _ => {}
            }
        }
        let lexer = &mut self.frame().lexer;
        lexer.forget_swallowed(from.origin.start..last.origin.start);
        lexer.skip_line()
    }
}
