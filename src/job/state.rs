//! `.state.json`: all that a run needs in order to go on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::engine::{Accounts, Stopped};
use crate::oracle::{Rate, Signature, Status};
use crate::report::{self, Extent, Summary};

pub(super) const STATE_FORMAT: u32 = 1;

/// What a run was asked, as a digest for each thing that must not change under it.
pub(super) type Identity = BTreeMap<String, String>;

pub(super) fn digest(text: impl std::fmt::Debug) -> String {
    blake3::hash(format!("{text:?}").as_bytes()).to_hex()[..32].to_owned()
}

/// It repeats the pair, so that one atomic write commits both.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub format: u32,
    pub identity: Identity,
    /// `None` under `--test`.
    pub signature: Option<Signature>,
    pub rate: Rate,
    pub original: Extent,
    pub effort: Effort,
    pub source: String,
    pub launch: String,
    /// The files that clreduce wrote with it. Older folders do not say.
    pub written: Option<BTreeSet<String>>,
    /// Of what it wrote into them, so that an edit is noticed. Older folders do not say.
    pub digests: Option<BTreeSet<String>>,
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
    pub fn new(identity: Identity, original: &Case) -> State {
        State {
            format: STATE_FORMAT,
            identity,
            signature: None,
            rate: Rate::ALWAYS,
            original: Extent::of(original),
            effort: Effort::default(),
            source: String::new(),
            launch: String::new(),
            written: None,
            digests: None,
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
            cause: Default::default(),
            passes: self.effort.passes.clone(),
        }
    }
}
