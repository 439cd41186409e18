//! A call that fails is no mistake: programs probe. It is one if the program goes on as if the call had worked.

use rustc_hash::FxHashMap;

use super::HostFindingKind::IgnoredError;
use super::commands::{Command, Effect};
use super::kernels::LaunchArgument;
use super::memory::{Access, HOST, StorageId};
use super::objects::Details;
use super::{Action, Call, CallId, HostFinding, Model, ObjectKind, Outcome};

const MAX_MISSED: usize = 16;
/// A program that falls back to the host reads the command's inputs, and stores the result within so many commands.
const COMMANDS_OF_A_FALLBACK: u32 = 4;

#[derive(Default)]
pub(super) struct Failures {
    /// The last of each kind, unless one has worked since.
    creations: FxHashMap<ObjectKind, (CallId, i32)>,
    missed: Vec<Missed>,
}

/// A command that was refused, and that no other has made up for.
struct Missed {
    call: CallId,
    status: i32,
    is_launch: bool,
    targets: Vec<StorageId>,
    /// How many commands have come since it was reported.
    age: Option<u32>,
}

impl Failures {
    pub fn creation(&self, kind: ObjectKind) -> Option<CallId> {
        self.creations.get(&kind).map(|(call, _)| *call)
    }

    pub fn forget_creation(&mut self, kind: ObjectKind) {
        // The null that a failed call gave for a buffer may be used long after.
        if kind != ObjectKind::Memory {
            self.creations.remove(&kind);
        }
    }
}

impl Model {
    pub(super) fn note_failure(&mut self, call: &Call, outcome: &Outcome) {
        let status = outcome.status;
        match &call.action {
            Action::Create { kind, .. } => {
                self.failures.creations.insert(*kind, (call.id, status));
                self.check_build_before(call);
            }
            Action::Build { .. } if status == opencl_sys::CL_BUILD_PROGRAM_FAILURE => {
                self.note_build(call, Some(status))
            }
            Action::Enqueue(request) if !self.has_lost_track => {
                let effect = self.effect(call, &request.operation, None, outcome.footprints.clone());
                let targets = match &effect {
                    Effect::Launch(arguments) => self.sure_outputs(arguments),
                    Effect::Transfer { to: Some(to), .. } => vec![to.storage],
                    _ => Vec::new(),
                };
                let targets = targets.into_iter().filter(|&storage| storage != HOST).collect();
                let is_launch = matches!(effect, Effect::Launch(_));
                let missed = &mut self.failures.missed;
                missed.retain(|other| other.call.site != call.id.site);
                missed.drain(..(missed.len() + 1).saturating_sub(MAX_MISSED));
                missed.push(Missed { call: call.id, status, is_launch, targets, age: None });
            }
            _ => {}
        }
    }

    /// Many kernels do not declare their inputs `const`, and a program that falls back to the host reads those.
    fn sure_outputs(&self, arguments: &[LaunchArgument]) -> Vec<StorageId> {
        let writable: Vec<&Access> =
            arguments.iter().map(|argument| &argument.reach).filter(|reach| reach.writes).collect();
        let is_output = |reach: &&&Access| {
            let storage = self.storages.get(reach.storage);
            writable.len() == 1 || storage.is_some_and(|storage| storage.contents.holds_nothing_in(&reach.bytes))
        };
        let seen_written =
            arguments.iter().filter(|argument| argument.was_written).map(|argument| argument.reach.storage);
        writable.iter().filter(is_output).map(|reach| reach.storage).chain(seen_written).collect()
    }

    /// `failure` is the status of a build that has failed.
    pub(super) fn note_build(&mut self, call: &Call, failure: Option<i32>) {
        if let Some(program) =
            self.objects.get_mut(call.objects[0]).filter(|_| call.objects[0].0 == ObjectKind::Program)
        {
            program.details = failure.map_or(Details::None, |status| Details::FailedProgram { build: call.id, status });
        }
    }

    /// For a call that is given what a failed call has left.
    pub(super) fn check_after_failure(&mut self, call: &Call) {
        // Releasing or asking about what may be null is a common way to tidy up.
        if matches!(call.action, Action::Release | Action::Retain | Action::Ask) {
            return;
        }
        for &(kind, _) in call.objects.iter().filter(|(_, handle)| *handle == 0) {
            if let Some(&(failed, status)) = self.failures.creations.get(&kind) {
                let message = format!("{} was not made, and is used all the same", kind.noun());
                self.findings.add(
                    HostFinding::new(IgnoredError, message, failed).failed(status).with(call.id, "it is used here"),
                );
            }
        }
    }

    pub(super) fn check_failures(&mut self, command: &Command, accesses: &[Access]) {
        if self.failures.missed.is_empty() {
            return;
        }
        let inputs = command.effect.inputs();
        self.failures.missed.retain_mut(|missed| {
            let is_written =
                |target: &StorageId| accesses.iter().any(|access| access.storage == *target && access.writes);
            let writes = missed.targets.iter().any(is_written);
            let reads = missed.targets.iter().any(|target| inputs.contains(target));
            if let Some(age) = &mut missed.age {
                *age += 1;
                if missed.targets.iter().any(|target| is_written(target) && !inputs.contains(target)) {
                    self.findings.withdraw(missed.call);
                }
                return !writes && *age < COMMANDS_OF_A_FALLBACK;
            }
            // A second try at a launch reads what the first would have.
            if reads && !(writes && missed.is_launch) {
                let message = "a command was not enqueued, and the memory that it was to write is read all the same";
                let finding = HostFinding::new(IgnoredError, message, missed.call).failed(missed.status);
                missed.age = Some(0);
                return self.findings.add(finding.with(command.call, "it is read here")) && !writes;
            }
            !writes
        });
    }

    /// For a kernel that could not be made.
    fn check_build_before(&mut self, call: &Call) {
        let program = call.objects.first().and_then(|&program| self.objects.get(program));
        if let Some(&Details::FailedProgram { build, status }) = program.map(|program| &program.details) {
            let message = "a program was not built, and its kernel is asked for all the same";
            self.findings.add(HostFinding::new(IgnoredError, message, build).failed(status).with(call.id, "here"));
        }
    }
}
