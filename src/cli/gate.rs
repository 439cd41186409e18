//! What `lint` does with its findings for a project's CI: the baseline, and SARIF.

use super::arguments::GateFlags;
use super::exit::Exit;
use crate::lint::{BaselineFile, LintFinding, SarifFile, Scope, Severity};
use crate::plural::counted;

pub(super) struct Gate {
    baseline: Option<BaselineFile>,
    writes_baseline: bool,
    sarif: Option<SarifFile>,
}

/// What is left for the user to read.
pub(super) struct Passed {
    pub findings: Vec<LintFinding>,
    pub notes: Vec<String>,
    pub exit: Exit,
}

impl Gate {
    pub fn open(GateFlags { sarif, baseline, write_baseline }: &GateFlags) -> anyhow::Result<Gate> {
        let written = write_baseline.as_deref().map(BaselineFile::open_or_new);
        Ok(Gate {
            writes_baseline: written.is_some(),
            baseline: written.or(baseline.as_deref().map(BaselineFile::open)).transpose()?,
            sarif: sarif.as_deref().map(SarifFile::open).transpose()?,
        })
    }

    pub fn without_baseline(self) -> Gate {
        Gate { baseline: None, writes_baseline: false, ..self }
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    pub fn pass(self, mut findings: Vec<LintFinding>, scope: Scope) -> anyhow::Result<Passed> {
        let has_baseline = self.has_baseline();
        let mut notes = Vec::new();
        match self.baseline {
            Some(baseline) if self.writes_baseline => {
                baseline.write(&findings, scope)?;
                notes.push(format!("the baseline now accepts {}", counted(findings.len(), "finding")));
            }
            Some(baseline) => {
                let (accepted, unneeded) = baseline.accept(&mut findings, scope);
                notes.extend((accepted > 0).then(|| format!("the baseline accepts {}", counted(accepted, "finding"))));
                notes.extend(unneeded);
            }
            None => {}
        }
        self.sarif.iter().try_for_each(|sarif| sarif.write(&findings))?;
        let exit = match findings.iter().map(|finding| finding.severity).max() {
            _ if self.writes_baseline => Exit::Done,
            Some(Severity::BadInput) => Exit::BadInput,
            Some(Severity::Fault) => Exit::NothingToReduce,
            // The same guess met no such fault when the baseline was written.
            Some(Severity::FaultUnderGuess) if has_baseline => Exit::NothingToReduce,
            Some(Severity::FaultUnderGuess | Severity::Gap) => Exit::Undecided,
            None => Exit::Done,
        };
        Ok(Passed { findings, notes, exit })
    }
}
