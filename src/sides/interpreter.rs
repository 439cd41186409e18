//! The interpreter as a side.

use std::sync::Arc;
use std::time::Instant;

use super::{Purpose, Side, SideSpec, interpret};
use crate::case::Case;
use crate::events::SilentReporter;
use crate::interpreter::{self, OutputMemory, Wanted};
use crate::launch::BuildOptions;
use crate::problem::Problem;
use crate::worker::{Device, DeviceKind, DriverOutputs, Fate, Limits, Outcome, Phase};

pub(super) struct InterpreterSide {
    spec: SideSpec,
    device: Device,
}

impl InterpreterSide {
    pub fn new(spec: SideSpec) -> InterpreterSide {
        let device = Device {
            name: "interpreter".into(),
            kind: DeviceKind::Cpu,
            platform: "clreduce".into(),
            driver_version: env!("CARGO_PKG_VERSION").into(),
            version: "OpenCL 3.0".into(),
            has_images: true,
            address_bits: 64,
            is_little_endian: true,
            memory_bytes: u64::MAX,
            max_buffer_bytes: 4 << 30,
            local_bytes: u64::MAX,
            max_group_items: usize::MAX,
            ..Device::default()
        };
        InterpreterSide { spec: SideSpec { env: Vec::new(), runner: Default::default(), ..spec }, device }
    }
}

pub(crate) fn as_outputs(outputs: &interpreter::Outputs) -> DriverOutputs {
    let bytes = |output: &Option<OutputMemory>| output.as_ref().map(|output| output.bytes().to_vec().into());
    DriverOutputs { memories: outputs.memories.iter().map(bytes).collect(), printed: outputs.text() }
}

impl Side for InterpreterSide {
    fn spec(&self) -> &SideSpec {
        &self.spec
    }

    fn device(&self) -> &Device {
        &self.device
    }

    /// A fault or a gap is no failure of a side.
    fn run(&self, case: &Case, _: Purpose, limits: Limits) -> Result<Outcome, Problem> {
        let started = Instant::now();
        let Ok(outputs) = interpret(
            case,
            &self.spec.options,
            &Default::default(),
            Wanted::OneRun,
            Some(limits.launch),
            &SilentReporter,
        )?
        .ending
        else {
            return Ok(Outcome::new(Fate::Uninterpreted, Phase::Platform));
        };
        let fate = Fate::Finished(as_outputs(&outputs));
        Ok(Outcome { launch_time: started.elapsed(), ..Outcome::new(fate, Phase::Exit) })
    }

    fn with_options(&self, options: BuildOptions) -> Arc<dyn Side> {
        Arc::new(InterpreterSide::new(SideSpec { options, ..self.spec.clone() }))
    }
}
