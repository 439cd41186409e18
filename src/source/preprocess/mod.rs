//! The C preprocessor, as clang has it for OpenCL C, with the macros that the driver defines.

mod builtin;
mod condition;
mod defaults;
mod definition;
mod directives;
mod error;
mod expand;
mod include;
mod lexer;
mod output;
mod pragma;
mod state;
mod substitute;
#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{anyhow, bail};

use self::defaults::Defaults;
use self::output::OutputText;
use self::state::Preprocessor;
use self::token::PpTokenKind;
use super::file::{MappedText, SourceFile};
use super::limits;
use super::options::Options;
use super::pasted;
use super::probe::{Macros, Probe};
use super::snippet::snippet;
use crate::syntax::Language;

/// Runs a probe on the driver.
pub(crate) type Ask<'a> = &'a dyn Fn(Probe) -> anyhow::Result<Macros>;

/// The text, and warnings for the user. With no driver to ask, the macros are those of a typical device.
/// `included` gets the files that were read, also where that ends in an error.
pub(crate) fn preprocess(
    file: &SourceFile,
    options: &Options,
    ask: Option<Ask>,
    included: &mut Vec<PathBuf>,
) -> anyhow::Result<(MappedText, Vec<String>)> {
    let mut asked = BTreeSet::new();
    let mut macros = Macros::new();
    // What the driver defines decides which lines are read, and those may test more names.
    loop {
        let search_path = [file.folder().to_owned()].into_iter().chain(options.includes.iter().cloned());
        let mut preprocessor = Preprocessor::new(search_path.collect(), options.snapshot.clone());
        let output = preprocessor.run(file, options, ask.map(|_| &macros));
        let is_new = |name: &String| Probe::can_ask(name) && asked.insert(name.clone());
        let new: BTreeSet<String> = std::mem::take(&mut preprocessor.tested).into_iter().filter(is_new).collect();
        match ask.filter(|_| !new.is_empty()).map(|ask| ask(Probe::new(&new))).transpose()? {
            Some(answers) if !answers.is_empty() => macros.extend(answers),
            _ => {
                included.extend(preprocessor.includes.read.keys().cloned());
                return conclude(file, preprocessor, output);
            }
        }
    }
}

fn conclude(
    file: &SourceFile,
    Preprocessor { files, warnings, includes, .. }: Preprocessor,
    output: error::Result<OutputText>,
) -> anyhow::Result<(MappedText, Vec<String>)> {
    let show = |origin, message: &str| snippet(message, &files.locate(origin, origin));
    let output = output.map_err(|error| {
        let advice =
            if error.is_limit { "" } else { "\nAdd the -D and -I options that your application builds it with." };
        anyhow!("{} does not preprocess: {}{advice}", file.name(), show(error.origin, &error.message))
    })?;
    let warnings = warnings.iter().map(|(origin, message)| format!("warning: {}", show(*origin, message))).collect();
    let text = output.finish(files, includes.flattened);
    limits::check(&text.source, |at| text.map.place(1 + text.source[..at].matches('\n').count()))?;
    if let Some(debris) = pasted::debris(&text.source).filter(|_| file.language() == Language::OpenCl) {
        bail!("{}\n{}", snippet(&debris.what, &text.map.locate(debris.span)), debris.advice);
    }
    Ok((text, warnings))
}

impl Preprocessor {
    fn run(&mut self, file: &SourceFile, options: &Options, driver: Option<&Macros>) -> error::Result<OutputText> {
        self.maps_to_definitions = options.maps_to_definitions;
        let main = self.load(&file.name(), &file.text);
        self.define_built_ins();
        if let Some(macros) = driver {
            self.obey(
                "<driver>",
                &macros.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect::<String>(),
            )?;
        } else {
            let defaults = Defaults::new(file.language(), options);
            self.obey("<built-in>", &defaults.constants)?;
            self.predefine_all();
            self.obey("<built-in>", &defaults.settings)?;
        }
        for option in &options.definitions {
            let (flag, definition) = option.lines().next().unwrap_or_default().split_at(2);
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            self.obey(
                "<options>",
                &if flag == "-U" { format!("#undef {name}") } else { format!("#define {name} {value}") },
            )?;
        }
        self.enter(main, file.path.clone(), 0);
        let mut output = OutputText::default();
        let pragma_operator = self.symbols.intern("_Pragma");
        loop {
            let token = match self.next()? {
                token if token.kind == PpTokenKind::End => {
                    self.flatten(None);
                    return Ok(output);
                }
                // Only here, once no macro can turn it into a string any more.
                token if token.symbol == pragma_operator => self.pragma_operator(token)?,
                token => Some(token),
            };
            if let Some(token) = token {
                output.write(token, &self.symbols[token], &self.files)?;
            }
        }
    }

    /// Reads a text that holds only directives.
    fn obey(&mut self, name: &str, directives: &str) -> error::Result<()> {
        let file = self.load(name, directives);
        self.enter(file, None, 0);
        self.next_in_file()?;
        self.frames.pop();
        Ok(())
    }
}
