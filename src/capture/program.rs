//! A dumped program as one source with one set of options.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::os;
use crate::source::Options;

#[derive(Clone, PartialEq)]
pub(super) struct DumpedProgram {
    pub source: String,
    pub options: Options,
}

impl DumpedProgram {
    /// The units of a linked program follow each other, each with its own definitions.
    pub fn read(folder: &Path) -> anyhow::Result<DumpedProgram> {
        let text = |name: String| os::read_text(&folder.join(name));
        let working_folder = text("workingFolder.txt".into()).ok().map(PathBuf::from);
        let unit = |suffix: String| {
            let options = Options::parse(
                &text(format!("buildOptions{suffix}.txt")).unwrap_or_default().into(),
                working_folder.as_deref().unwrap_or(folder),
            );
            text(format!("kernel{suffix}.cl")).map(|source| DumpedProgram { source, options })
        };
        let mut program = unit(String::new()).context("it has no kernel.cl: the program came as a binary")?;
        let others: Vec<DumpedProgram> = (1..).map_while(|index: usize| unit(index.to_string()).ok()).collect();
        if others.iter().any(|other| other.options.definitions != program.options.definitions) {
            program.source = program.with_own_definitions();
            program.options.definitions.clear();
        }
        for other in others {
            let is_shared = other.options.definitions == program.options.definitions;
            program.source += &format!("\n{}", if is_shared { other.source } else { other.with_own_definitions() });
            let new: Vec<PathBuf> = other
                .options
                .includes
                .into_iter()
                .filter(|folder| !program.options.includes.contains(folder))
                .collect();
            program.options.includes.extend(new);
        }
        program.options.includes.extend(working_folder.filter(|_| program.source.contains("include")));
        Ok(program)
    }

    fn with_own_definitions(&self) -> String {
        let definitions = self
            .options
            .definitions
            .iter()
            .filter_map(|flag| flag.strip_prefix("-D"))
            .map(|text| text.split_once('=').unwrap_or((text, "1")));
        let (defined, undefined): (String, String) = definitions
            .map(|(name, value)| {
                (format!("#define {name} {value}\n"), format!("#undef {}\n", name.split('(').next().unwrap_or(name)))
            })
            .unzip();
        format!("{defined}{}\n{undefined}", self.source)
    }
}
