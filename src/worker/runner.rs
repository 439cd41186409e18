//! The command that starts a supervisor, here or on another machine.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::os;

/// How to start a supervisor somewhere else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runner {
    /// The command prefix, such as `ssh host`. Empty means here.
    pub words: Vec<String>,
    /// clreduce's path over there, if it is not the one here.
    pub executable: Option<String>,
}

impl Runner {
    /// Starts clreduce where this leads.
    pub(super) fn command(&self) -> Command {
        let Some((program, words)) = self.words.split_first() else {
            return self.executable.as_ref().map_or_else(os::own_command, Command::new);
        };
        let executable = self.executable.as_ref().map_or_else(|| os::own_path().into(), OsString::from);
        let mut command = Command::new(program);
        command.args(words).arg(self.word_for(executable));
        command
    }

    /// ssh joins its arguments into a line for the remote shell, where other runners pass them on.
    fn word_for(&self, path: OsString) -> OsString {
        let is_ssh = |word: &String| {
            let name = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
            name.ends_with("ssh") || name == "rsh" || name == "plink"
        };
        // The shell behind a path with a drive letter has other quotes.
        let text = path.to_str().filter(|text| !regex::regex!(r#"^"?[A-Za-z]:\\"#).is_match(text));
        let Some(text) = text.filter(|_| self.words.iter().any(is_ssh)) else { return path };
        let (home, rest) = text.split_at(if text.starts_with("~/") { 2 } else { 0 });
        format!("{home}{}", shlex::try_quote(rest).unwrap_or_default()).into()
    }
}
