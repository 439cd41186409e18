//! The output folder: one run at a time, and always a confirmed case in it to go on from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::engine::{Accounts, Stopped};
use crate::launch::{LaunchFile, Surroundings};
use crate::oracle::{Rate, Signature, Status};
use crate::os;
use crate::report::{self, Extent, Files, Summary};
use crate::syntax::Language;

const STATE: &str = ".state.json";
const LOCK: &str = ".lock";
const STATE_FORMAT: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Existing {
    Refuse,
    Resume,
    Replace,
}

pub(crate) struct Destination {
    pub path: PathBuf,
    pub existing: Existing,
}

/// What a run was asked, as a digest for each thing that must not change under it.
pub(super) type Identity = BTreeMap<String, String>;

pub(super) fn digest(text: impl std::fmt::Debug) -> String {
    blake3::hash(format!("{text:?}").as_bytes()).to_hex()[..32].to_owned()
}

/// All that a run needs in order to go on. It repeats the pair, so that one atomic write commits both.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    pub identity: Identity,
    /// `None` under `--test`.
    pub signature: Option<Signature>,
    pub rate: Rate,
    pub original: Extent,
    pub effort: Effort,
    source: String,
    launch: String,
}

/// What has been spent, over all runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Effort {
    pub seconds: f64,
    pub builds: u64,
    pub rejected_builds: u64,
    pub passes: Accounts,
}

impl State {
    pub fn with(self, rate: Rate, effort: Effort) -> State {
        State { rate, effort, ..self }
    }

    pub fn new(identity: Identity, signature: Option<Signature>, original: &Case) -> State {
        let (effort, source, launch) = Default::default();
        State {
            format: STATE_FORMAT,
            identity,
            signature,
            rate: Rate::ALWAYS,
            original: Extent::of(original),
            effort,
            source,
            launch,
        }
    }

    /// `result.json`, as far as any kind of run can fill it in.
    pub fn summary(&self, case: &Case, stopped: Stopped, reproduced: Rate) -> Summary {
        Summary {
            format: report::FORMAT,
            oracle: self.signature.as_ref().map_or("test".into(), |signature| signature.oracle.to_string()),
            signature: self.signature.as_ref().map_or("the script exits 0".into(), Signature::to_string),
            failure: self.signature.clone(),
            needs_kernel: true,
            tested: None,
            reference: None,
            original: self.original,
            reduced: Extent::of(case),
            seconds: (self.effort.seconds * 10.0).round() / 10.0,
            variants: self.effort.passes.values().map(|account| account.tries).sum(),
            builds: self.effort.builds,
            rejected_builds: self.effort.rejected_builds,
            stopped,
            guard: Status::Off,
            reproduced,
            passes: self.effort.passes.clone(),
        }
    }
}

pub(super) struct Folder {
    pub path: PathBuf,
    /// The state that an earlier run left, when resuming.
    pub saved: Option<State>,
    lock: Option<File>,
}

fn is_ours(name: &str) -> bool {
    const NAMES: [&str; 8] =
        [STATE, "reduced.cl", "reduced.c", "reduced.toml", "repro.c", "report.md", "reproducer.zip", "result.json"];
    let is_between = |start: &str, end: &str, length: usize| {
        name.strip_prefix(start)
            .and_then(|rest| rest.strip_suffix(end))
            .is_some_and(|middle| middle.len() == length && middle.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let is_partial = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".partial")).is_some_and(is_ours);
    NAMES.contains(&name)
        || is_partial
        || is_between("data-", ".bin", 12)
        || is_between("other-crash-", ".cl", 1)
        || is_between("other-crash-", ".toml", 1)
}

impl Folder {
    /// `inputs` are the user's files, which must not be among those that get replaced.
    pub fn open(Destination { path, existing }: &Destination, inputs: &[&Path]) -> anyhow::Result<Folder> {
        let shown = path.display();
        fs::create_dir_all(path)
            .with_context(|| format!("cannot make the output folder {shown}; choose another with --out"))?;
        let lock = os::lock(&path.join(LOCK))
            .with_context(|| format!("cannot write to {shown}; choose another folder with --out"))?;
        let lock = lock.ok_or_else(|| {
            anyhow!("another clreduce is working in {shown}\nWait for it, or choose another folder with --out.")
        })?;
        let mut folder = Folder { path: path.clone(), saved: None, lock: Some(lock) };
        let own = folder.own_files()?;
        if let Some(input) = inputs
            .iter()
            .find(|input| own.iter().any(|name| fs::canonicalize(path.join(name)).ok() == fs::canonicalize(input).ok()))
        {
            bail!("{} would be overwritten by the results\nChoose another folder with --out.", input.display());
        }
        match existing {
            _ if own.iter().all(|name| name.ends_with(".partial")) => {}
            Existing::Refuse => bail!(
                "{shown} already holds results\nGo on from them with --resume, replace them with --force, or choose another folder with --out."
            ),
            Existing::Replace => {}
            Existing::Resume => {
                folder.saved = Some(
                    folder.read_state().with_context(|| format!("cannot resume from {shown}; --force starts again"))?,
                )
            }
        }
        Ok(folder)
    }

    fn own_files(&self) -> anyhow::Result<Vec<String>> {
        Ok(fs::read_dir(&self.path)?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| is_ours(name))
            .collect())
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

    /// Makes the folder hold this case, `more`, and nothing else of ours.
    pub fn save(&self, state: &State, case: &Case, more: Files) -> anyhow::Result<()> {
        let mut files = report::case_files("reduced", case, state.signature.is_some());
        let state = State { source: case.source().into(), launch: case.launch.write().text, ..state.clone() };
        // After the data that it names, and before the pair that it can mend.
        let data_files = files.iter().take_while(|(name, _)| name.starts_with("data-")).count();
        files.insert(data_files, (STATE.into(), serde_json::to_vec(&state)?));
        files.extend(
            more.into_iter().filter(|(name, _)| files.iter().all(|(known, _)| known != name)).collect::<Files>(),
        );
        os::replace_files(&self.path, &files).with_context(|| {
            format!("cannot write to {}; what it holds is intact, and --resume goes on from there", self.path.display())
        })?;
        let stale = self.own_files()?.into_iter().filter(|name| files.iter().all(|(kept, _)| kept != name));
        stale.for_each(|name| drop(fs::remove_file(self.path.join(name))));
        Ok(())
    }
}

impl Drop for Folder {
    /// A run with nothing to show leaves nothing behind.
    fn drop(&mut self) {
        if self.own_files().is_ok_and(|own| own.is_empty()) {
            let _ = fs::remove_file(self.path.join(LOCK));
            self.lock = None;
            let _ = fs::remove_dir(&self.path);
        }
    }
}
