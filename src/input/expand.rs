//! Preprocesses a source with the macros that a driver defines.

use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::case::Case;
use crate::events::Reporter;
use crate::launch::Launch;
use crate::oracle::Timeouts;
use crate::sides::{DriverSide, Purpose, Side};
use crate::source::{Ask, Macros, MappedText, Options, Probe, SourceFile, preprocess};
use crate::worker::Fate;

/// A driver that crashes now and then must still be heard.
const PROBE_TRIES: usize = 6;

/// `None` if there is nothing to expand. With no `side`, the macros are those of a typical device.
pub(crate) fn expand(
    file: &SourceFile,
    options: &Options,
    side: Option<&DriverSide>,
    included: &mut Vec<PathBuf>,
    reporter: &dyn Reporter,
) -> anyhow::Result<Option<MappedText>> {
    let mut options = options.clone();
    options.extend(side.map(|side| Options::parse(&side.spec.options, Path::new("."))).unwrap_or_default());
    if !file.needs_preprocessing(&options) {
        return Ok(None);
    }
    let ask = |side: &DriverSide, probe: Probe| {
        let case = Case::new(
            probe.source,
            file.language(),
            Launch { options: options.for_compiler.clone(), call: Some(probe.call) },
        );
        let asking = side.varied(None, |spec| spec.options = Default::default());
        for _ in 0..PROBE_TRIES {
            match asking.run(&case, Purpose::Trial, Timeouts::default().patient())? {
                outcome if outcome.fate == Fate::Rejected => {
                    bail!("{} refuses the build options:\n{}", side.device.name, outcome.build_log.trim_end())
                }
                outcome => match outcome.outputs().and_then(|outputs| outputs.memories.first()?.as_ref()) {
                    Some(buffer) => return Ok(Probe::read(buffer)),
                    None => continue,
                },
            }
        }
        reporter.say("note: the driver could not be asked which macros it defines");
        Ok(Macros::new())
    };
    let ask = side.map(|side| move |probe| ask(side, probe));
    let (text, warnings) = preprocess(file, &options, ask.as_ref().map(|ask| ask as Ask), included)?;
    warnings.iter().for_each(|warning| reporter.say(warning));
    Ok(Some(text))
}
