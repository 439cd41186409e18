//! Takes the user's folders and settings out of what an index says.

use std::path::{Path, PathBuf};

use crate::oracle::without_folders;
use crate::report::Disclosure;
use crate::sides::SideSettings;

pub(super) struct PublicText {
    /// The folders that paths are told from, the best first.
    bases: Vec<PathBuf>,
    /// A driver may quote these.
    settings: Vec<String>,
}

impl PublicText {
    /// Paths are told from the working folder, or else from the folder that all of `files` share.
    pub fn new(files: &[PathBuf], sides: &SideSettings) -> PublicText {
        let home = std::env::home_dir().unwrap_or_default();
        let is_above_home = |folder: &PathBuf| home.parent().is_some_and(|parent| parent.starts_with(folder));
        let mut absolute = files.iter().filter(|file| file.is_absolute());
        let shared = absolute.next().and_then(|first| {
            first.ancestors().skip(1).find(|folder| absolute.clone().all(|other| other.starts_with(folder)))
        });
        let bases = std::env::current_dir().into_iter().chain(shared.map(Path::to_owned)).chain([home.clone()]);
        PublicText {
            bases: bases.filter(|base| base.parent().is_some() && !is_above_home(base)).collect(),
            settings: [&sides.tested, &sides.reference].into_iter().flat_map(Disclosure::negotiable_in).collect(),
        }
    }

    /// One that lies under no base keeps only its file's name.
    pub fn path(&self, path: &Path) -> String {
        let below = self.bases.iter().find_map(|base| path.strip_prefix(base).ok());
        let name = path.file_name().filter(|_| path.is_absolute()).map_or(path, Path::new);
        below.unwrap_or(name).display().to_string()
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.settings.iter().fold(text.to_owned(), |text, setting| text.replace(setting, "(hidden)"));
        without_folders(&self.bases.iter().fold(text, |text, base| without_base(&text, base)))
    }
}

/// Only where a path starts: the same folders may come again in the middle of another.
fn without_base(text: &str, base: &Path) -> String {
    let base = regex::escape(&base.join("").display().to_string());
    let at_start = regex::Regex::new(&format!(r#"(^|[\s'"`(=]){base}"#));
    at_start.map_or(String::new(), |pattern| pattern.replace_all(text, "$1").into())
}

#[cfg(unix)]
#[test]
fn a_base_goes_only_from_the_start_of_a_path() {
    let public = PublicText { bases: vec!["/work".into()], settings: vec!["-facme".into()] };
    assert_eq!(
        ["/work/a/k.cl", "/home/ann/work/k.cl", "a/k.cl"].map(|path| public.path(Path::new(path))),
        ["a/k.cl", "k.cl", "a/k.cl"]
    );
    assert_eq!(public.text("/work/a/k.cl:3: /home/ann/work/b.h: -facme"), "a/k.cl:3: b.h: (hidden)");
}
