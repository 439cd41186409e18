//! The output folder: one run at a time, and always a confirmed case in it to go on from.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, bail};

use super::state::{STATE, STATE_FORMAT};
use super::{Destination, Question, State, migrations};
use crate::case::Case;
use crate::engine::Stopped;
use crate::events::Reporter;
use crate::input::InputFiles;
use crate::launch::{LaunchContext, LaunchFile};
use crate::os::{self, OutputFolder};
use crate::report::{self, NamedFiles};
use crate::syntax::Language;

/// What to do with results that the folder holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Existing {
    #[default]
    Refuse,
    Resume,
    Replace,
}

pub(crate) struct Folder {
    output: OutputFolder,
    /// The state that an earlier run left, when resuming.
    saved: Option<State>,
    written: Mutex<WrittenFiles>,
}

/// What clreduce has put into the folder.
#[derive(Default)]
struct WrittenFiles {
    /// The only files that may be replaced or removed.
    names: BTreeSet<String>,
    digests: BTreeSet<String>,
}

impl WrittenFiles {
    fn has(&self, path: &Path) -> bool {
        path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name == STATE || self.names.contains(name))
    }
}

fn short(digest: blake3::Hash) -> String {
    digest.to_hex()[..16].to_owned()
}

fn digest_of(path: &Path) -> Option<String> {
    Some(short(blake3::Hasher::new().update_reader(os::open_regular(path).ok()?).ok()?.finalize()))
}

fn is_result(name: &str) -> bool {
    regex::regex!(r"^(\.state\.json|reduced\.(cl|c|toml)|repro\.c|report\.md|(reproducer|other-bug)\.zip|result\.json|fix(-guarded)?\.diff|other-crash-\d\.(cl|toml))$")
        .is_match(name)
}

fn is_editable(name: &str) -> bool {
    regex::regex!(r"^(reduced\.(cl|c|toml)|repro\.c|report\.md|fix(-guarded)?\.diff)$").is_match(name)
}

fn is_lasting(name: &str) -> bool {
    name.ends_with(".diff") || name == "other-bug.zip"
}

/// A capture's data files have such names too.
fn is_data(name: &str) -> bool {
    regex::regex!(r"^data-[0-9a-f]{12}\.bin$").is_match(name)
}

impl Folder {
    pub fn open(destination: &Destination, existing: Existing, reads: &InputFiles) -> anyhow::Result<Folder> {
        let mut output = destination.open(OutputFolder::lock)?;
        output.protect(reads.all());
        let mut folder = Folder { output, saved: None, written: Mutex::default() };
        let shown = destination.path.display();
        let results: Vec<String> = folder.names().filter(|name| is_result(name)).collect();
        if results.is_empty() {
            return Ok(folder);
        }
        let state = folder.read_state();
        let names = folder.own_names(&state);
        for name in &results {
            folder.output.check(name, &|_| names.contains(name)).map_err(|error| destination.refusal(error))?;
        }
        let earlier = |state| {
            migrations::unedited_contents(state, folder.path()).into_iter().map(|content| short(blake3::hash(&content)))
        };
        let digests =
            state.as_ref().ok().map(|state| state.digests.clone().unwrap_or_else(|| earlier(state).collect()));
        match existing {
            Existing::Refuse => bail!(
                "{shown} already holds results\nGo on from them with --resume, replace them with --force, or choose another folder with --out."
            ),
            Existing::Replace => {}
            Existing::Resume => {
                folder.saved = Some(state.with_context(|| format!("cannot resume from {shown}; --force starts again"))?)
            }
        }
        folder.written = Mutex::new(WrittenFiles { names, digests: digests.unwrap_or_default() });
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.output.path()
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(self.path()).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok())
    }

    /// The files here that the state vouches for.
    fn own_names(&self, state: &anyhow::Result<State>) -> BTreeSet<String> {
        let is_own = |name: &String| match state {
            Ok(State { written: Some(written), .. }) => {
                name == STATE || (written.contains(name) && (is_result(name) || is_data(name)))
            }
            Ok(state) => (is_result(name) || is_data(name)) && migrations::wrote_unlisted(state, name, is_result(name)),
            // A state that is damaged, or in a later format, still starts as clreduce's do.
            Err(_) => {
                let opening = regex::regex!(r#"^\{"format":\d+,"identity":"#);
                is_result(name) && os::read_text(&self.path().join(STATE)).is_ok_and(|text| opening.is_match(&text))
            }
        };
        self.names().filter(is_own).collect()
    }

    fn read_state(&self) -> anyhow::Result<State> {
        let state: serde_json::Value =
            serde_json::from_str(&os::read_text(&self.path().join(STATE)).context(STATE)?).context(STATE)?;
        if state["format"] != STATE_FORMAT {
            bail!("it was written in format {}, and this clreduce reads format {STATE_FORMAT}", state["format"]);
        }
        serde_json::from_value(state).context(STATE)
    }

    /// The saved state and its case, if there are any. It is an error if they answer another question.
    pub fn resumed(&self, question: &Question, language: Language) -> anyhow::Result<Option<(State, Case)>> {
        let Some(mut state) = self.saved.clone() else { return Ok(None) };
        migrations::upgrade(&mut state, question);
        let identity = question.identity();
        if let Some((what, _)) = identity.iter().find(|(what, digest)| state.identity.get(*what) != Some(digest)) {
            bail!(
                "cannot resume: the {what} has changed since {} was written\nRestore it, or start again with --force.",
                self.path().display()
            );
        }
        let launch = LaunchFile::read(&state.launch, &LaunchContext { folder: self.path(), max_bytes: u64::MAX })
            .context("cannot resume; --force starts again")?;
        let case = Case::new(state.source.clone(), language, launch.launch).with_origins(state.origins.clone());
        Ok(Some((state, case)))
    }

    /// Makes the folder hold this case, `more`, and nothing else that clreduce wrote.
    pub fn save(&self, state: &State, case: &Case, more: NamedFiles, reporter: &dyn Reporter) -> anyhow::Result<()> {
        let mut written = self.written.lock().unwrap();
        self.keep_edited(&written, reporter)?;
        let mut files = report::case_files("reduced", case, state.signature.is_some());
        for file in more {
            files.extend(files.iter().all(|(known, _)| *known != file.0).then_some(file));
        }
        let (present, mut files): (NamedFiles, NamedFiles) = files.into_iter().partition(|(name, content)| {
            is_data(name) && digest_of(&self.path().join(name)) == Some(short(content.digest()))
        });
        let still_own = present.iter().filter(|(name, _)| written.names.contains(name));
        // A run that goes on is of the same kernel, whose patch and whose other bug still hold.
        let lasting = written.names.iter().filter(|name| self.saved.is_some() && is_lasting(name));
        let now = WrittenFiles {
            names: files.iter().chain(still_own).map(|(name, _)| name).chain(lasting.clone()).cloned().collect(),
            digests: files
                .iter()
                .map(|(_, content)| short(content.digest()))
                .chain(lasting.filter_map(|name| digest_of(&self.path().join(name))))
                .collect(),
        };
        // A run that is killed between two renames leaves some files of the last save.
        let state = State {
            source: case.source().into(),
            launch: case.launch.write().text,
            origins: case.origins().map(|origin| Some(origin? as u32)).collect(),
            written: Some(&now.names | &written.names),
            digests: Some(&now.digests | &written.digests),
            ..state.clone()
        };
        // After the data that it names, and before the pair that it can mend.
        let data_files = files.iter().take_while(|(name, _)| is_data(name)).count();
        files.insert(data_files, (STATE.into(), serde_json::to_vec(&state)?.into()));
        self.output.write(&files, &|path| written.has(path)).with_context(|| {
            format!(
                "cannot write to {}; what it holds is intact, and --resume goes on from there",
                self.path().display()
            )
        })?;
        for stale in written.names.difference(&now.names).filter(|name| *name != STATE) {
            self.output.remove(stale, &|_| true);
        }
        *written = now;
        Ok(())
    }

    /// The saved result's, if its search came to its end.
    pub fn finished(&self) -> Option<report::Summary> {
        let summary: report::Summary =
            serde_json::from_str(&os::read_text(&self.path().join("result.json")).ok()?).ok()?;
        (summary.stopped == Stopped::Fixpoint).then_some(summary)
    }

    /// Puts these beside the saved result, in the place of any earlier patches.
    pub fn save_patches(&self, mut patches: NamedFiles, reporter: &dyn Reporter) -> anyhow::Result<()> {
        let written = self.written.lock().unwrap();
        let earlier = written.names.iter().filter(|name| name.ends_with(".diff")).cloned().collect();
        let earlier = WrittenFiles { names: earlier, digests: written.digests.clone() };
        self.keep_edited(&earlier, reporter)?;
        let mut state = self.read_state()?;
        state.written = Some(written.names.iter().chain(patches.iter().map(|(name, _)| name)).cloned().collect());
        let digests = patches.iter().map(|(_, content)| short(content.digest()));
        state.digests = Some(written.digests.iter().cloned().chain(digests).collect());
        patches.insert(0, (STATE.into(), serde_json::to_vec(&state)?.into()));
        let shown = self.path().display();
        self.output.write(&patches, &|path| written.has(path)).with_context(|| format!("cannot write to {shown}"))?;
        for stale in earlier.names.iter().filter(|name| patches.iter().all(|(new, _)| new != *name)) {
            self.output.remove(stale, &|_| true);
        }
        Ok(())
    }

    fn keep_edited(&self, written: &WrittenFiles, reporter: &dyn Reporter) -> anyhow::Result<()> {
        let is_edited = |name: &&String| {
            digest_of(&self.path().join(name)).is_some_and(|digest| !written.digests.contains(&digest))
        };
        let results = written.names.iter().filter(|name| is_editable(name));
        for name in results.filter(is_edited) {
            let kept =
                self.output.set_aside(name).with_context(|| format!("cannot write to {}", self.path().display()))?;
            reporter.say(&format!("note: {name} has been edited, so it is kept as {}", kept.display()));
        }
        Ok(())
    }
}
