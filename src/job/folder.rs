//! The output folder: one run at a time, and always a confirmed case in it to go on from.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, anyhow, bail};

use super::Reads;
use super::state::{Identity, STATE_FORMAT, State};
use crate::case::Case;
use crate::launch::{Bytes, LaunchFile, Surroundings};
use crate::os;
use crate::report::{self, Files};
use crate::syntax::Language;

const STATE: &str = ".state.json";
const LOCK: &str = ".lock";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Existing {
    Refuse,
    Resume,
    Replace,
}

pub(crate) struct Destination {
    pub path: PathBuf,
    /// Whether the user chose the path. If not, a link there may be a stranger's.
    pub is_named: bool,
    pub existing: Existing,
}

pub(super) struct Folder {
    pub path: PathBuf,
    /// The state that an earlier run left, when resuming.
    pub saved: Option<State>,
    /// The only files that may be removed.
    written: Mutex<BTreeSet<String>>,
    lock: Option<File>,
}

fn is_result(name: &str) -> bool {
    regex::regex!(r"^(\.state\.json|reduced\.(cl|c|toml)|repro\.c|report\.md|reproducer\.zip|result\.json|other-crash-\d\.(cl|toml))$")
        .is_match(name)
}

/// A capture's data files have such names too.
fn is_data(name: &str) -> bool {
    regex::regex!(r"^data-[0-9a-f]{12}\.bin$").is_match(name)
}

impl Folder {
    pub fn open(Destination { path, is_named, existing }: &Destination, reads: &Reads) -> anyhow::Result<Folder> {
        let shown = path.display();
        if *is_named { fs::create_dir_all(path) } else { os::make_own_folder(path) }
            .with_context(|| format!("cannot make the output folder {shown}; choose another with --out"))?;
        let lock = os::lock(&path.join(LOCK))
            .with_context(|| format!("cannot write to {shown}; choose another folder with --out"))?;
        let lock = lock.ok_or_else(|| {
            anyhow!("another clreduce is working in {shown}\nWait for it, or choose another folder with --out.")
        })?;
        let mut folder = Folder { path: path.clone(), saved: None, written: Mutex::default(), lock: Some(lock) };
        let (names, real, inputs) = (folder.names(), path.canonicalize()?, reads.all());
        let is_input = |name: &str| inputs.contains(&real.join(name));
        if let Some(input) = names.iter().find(|name| is_result(name) && is_input(name)) {
            bail!(
                "{} would be overwritten by the results\nChoose another folder with --out.",
                path.join(input).display()
            );
        }
        let state = folder.read_state();
        if let Ok(state) = &state {
            let was_written = |name: &String| match &state.written {
                Some(written) => written.contains(name) && (is_result(name) || is_data(name)),
                None => is_result(name) || (is_data(name) && state.launch.contains(name)),
            };
            folder.written =
                Mutex::new(names.iter().filter(|name| was_written(name) && !is_input(name)).cloned().collect());
        }
        match existing {
            _ if !names.iter().any(|name| is_result(name)) => {}
            Existing::Refuse => bail!(
                "{shown} already holds results\nGo on from them with --resume, replace them with --force, or choose another folder with --out."
            ),
            Existing::Replace => {}
            Existing::Resume => {
                folder.saved = Some(state.with_context(|| format!("cannot resume from {shown}; --force starts again"))?)
            }
        }
        Ok(folder)
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
    }

    fn read_state(&self) -> anyhow::Result<State> {
        let state: serde_json::Value =
            serde_json::from_str(&os::read_text(&self.path.join(STATE)).context(STATE)?).context(STATE)?;
        if state["format"] != STATE_FORMAT {
            bail!("it was written in format {}, and this clreduce reads format {STATE_FORMAT}", state["format"]);
        }
        serde_json::from_value(state).context(STATE)
    }

    /// The saved state and its case, if there are any. It is an error if they answer another question.
    pub fn resumed(&self, identity: &Identity, language: Language) -> anyhow::Result<Option<(State, Case)>> {
        let Some(state) = self.saved.clone() else { return Ok(None) };
        if let Some((what, _)) = identity.iter().find(|(what, digest)| state.identity.get(*what) != Some(digest)) {
            bail!(
                "cannot resume: the {what} has changed since {} was written\nRestore it, or start again with --force.",
                self.path.display()
            );
        }
        let launch = LaunchFile::read(&state.launch, &Surroundings { folder: &self.path, most_bytes: u64::MAX })
            .context("cannot resume; --force starts again")?;
        let case = Case::new(state.source.clone(), language, launch.launch);
        Ok(Some((state, case)))
    }

    /// Makes the folder hold this case, `more`, and nothing else that clreduce wrote.
    pub fn save(&self, state: &State, case: &Case, more: Files) -> anyhow::Result<()> {
        let (mut written, mut files) =
            (self.written.lock().unwrap(), report::case_files("reduced", case, state.signature.is_some()));
        for file in more {
            files.extend(files.iter().all(|(known, _)| *known != file.0).then_some(file));
        }
        let (present, mut files): (Files, Files) =
            files.into_iter().partition(|(name, content)| is_data(name) && self.holds(name, content));
        let is_foreign = |name: &String| is_data(name) && !written.contains(name) && self.path.join(name).is_file();
        if let Some((name, _)) = files.iter().find(|(name, _)| is_foreign(name) && !self.path.join(name).is_symlink()) {
            bail!(
                "{} is in the way, and clreduce did not write it\nChoose another folder with --out.",
                self.path.join(name).display()
            );
        }
        let still_own = present.iter().filter(|(name, _)| written.contains(name));
        let own: BTreeSet<String> = files.iter().chain(still_own).map(|(name, _)| name.clone()).collect();
        let state = State {
            source: case.source().into(),
            launch: case.launch.write().text,
            written: Some(own.clone()),
            ..state.clone()
        };
        // After the data that it names, and before the pair that it can mend.
        let data_files = files.iter().take_while(|(name, _)| is_data(name)).count();
        files.insert(data_files, (STATE.into(), serde_json::to_vec(&state)?.into()));
        os::replace_files(&self.path, &files).with_context(|| {
            format!("cannot write to {}; what it holds is intact, and --resume goes on from there", self.path.display())
        })?;
        let stale = written.difference(&own).filter(|name| *name != STATE);
        stale.for_each(|name| drop(fs::remove_file(self.path.join(name))));
        *written = own;
        Ok(())
    }

    fn holds(&self, name: &str, content: &Bytes) -> bool {
        let path = self.path.join(name);
        let digest = || Ok::<_, std::io::Error>(blake3::Hasher::new().update_reader(File::open(&path)?)?.finalize());
        path.metadata().is_ok_and(|about| about.is_file() && about.len() == content.len() as u64)
            && digest().is_ok_and(|digest| digest == content.digest())
    }
}

impl Drop for Folder {
    /// A run with nothing to show leaves nothing behind.
    fn drop(&mut self) {
        if !self.names().iter().any(|name| is_result(name)) {
            let _ = fs::remove_file(self.path.join(LOCK));
            self.lock = None;
            let _ = fs::remove_dir(&self.path);
        }
    }
}
