//! An application's program as one source with one set of options.

use std::path::{Component, Path};

use super::wire::{WireProgram, WireUnit};
use crate::launch::BuildOptions;
use crate::os;
use crate::report::NamedFiles;
use crate::source::{HeaderSnapshot, Options};

#[derive(Clone)]
pub(super) struct Joined {
    pub source: String,
    pub options: Options,
}

impl Joined {
    /// The units of a linked program follow each other, each with its own definitions.
    pub fn of(program: &WireProgram) -> Joined {
        let folder = Path::new(&program.folder);
        let read = |unit: &WireUnit| Joined {
            source: os::decode_text(&unit.source),
            options: Options::parse(&BuildOptions::parse(&unit.options), folder),
        };
        let units: Vec<Joined> = program.units.iter().map(read).collect();
        let mut options = units.first().map(|first| first.options.clone()).unwrap_or_default();
        let are_shared = units.iter().all(|unit| unit.options.definitions == options.definitions);
        let sources: Vec<String> = units
            .iter()
            .map(|unit| if are_shared { unit.source.clone() } else { unit.with_own_definitions() })
            .collect();
        if !are_shared {
            options.definitions.clear();
        }
        let linking = BuildOptions::parse(&program.link_options)
            .without(|word| matches!(word, "-create-library" | "-enable-link-options"));
        for more in units.iter().skip(1).map(|unit| &unit.options.for_compiler).chain([&linking]) {
            let is_new = |option: &BuildOptions| options.for_compiler.each().all(|known| known != *option);
            options.for_compiler = options.for_compiler.with(&more.retaining(is_new));
        }
        let source = sources.join("\n");
        let working = Some(folder.to_owned()).filter(|folder| folder.is_absolute() && source.contains("include"));
        for folder in units.into_iter().flat_map(|unit| unit.options.includes).chain(working) {
            options.includes.extend((!options.includes.contains(&folder)).then_some(folder));
        }
        Joined { source, options }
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

/// The disk as the builds of the units saw it. `None` if one source cannot stand for them, since they differ on a header.
pub(super) fn snapshot(program: &WireProgram) -> Option<HeaderSnapshot> {
    let given: Vec<&(String, Vec<u8>)> = program.units.iter().flat_map(|unit| &unit.headers).collect();
    let clashes = |unit: &WireUnit| {
        given
            .iter()
            .any(|(name, text)| unit.headers.iter().find(|own| own.0 == *name).is_some_and(|own| own.1 != *text))
    };
    if program.units.len() > 1 && program.units.iter().any(clashes) {
        return None;
    }
    let files = program.units.iter().flat_map(|unit| &unit.files);
    HeaderSnapshot::of(files.map(|(path, text)| (path.into(), text.clone())))
}

/// The headers that the application gave by name, but none that would lie outside a folder that they are put into.
pub(super) fn headers(program: &WireProgram) -> NamedFiles {
    let stays_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let headers = program.units.iter().flat_map(|unit| &unit.headers).filter(|(name, _)| stays_inside(name));
    headers.map(|(name, text)| (name.clone(), text.clone().into())).collect()
}

#[test]
fn a_linked_program_has_every_unit_s_options_and_the_linker_s() {
    let unit = |source: &str, options: &str| WireUnit {
        source: source.into(),
        options: options.into(),
        ..WireUnit::default()
    };
    let units = vec![unit("a", "-DN=1 -w"), unit("b", "-w -cl-mad-enable")];
    let joined = Joined::of(&WireProgram {
        units,
        link_options: "-create-library -cl-finite-math-only".into(),
        folder: String::new(),
    });
    assert_eq!(joined.source, "#define N 1\na\n#undef N\n\nb\n");
    assert_eq!(joined.options.in_full().to_string(), "-w -cl-mad-enable -cl-finite-math-only");
}
