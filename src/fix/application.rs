//! The application's own launches of a kernel: those that `watch` or `capture` saved beside the one that failed.

use std::path::Path;

use crate::events::SilentReporter;
use crate::input::{Input, LaunchRequest};
use crate::launch::Launch;
use crate::oracle::Which;
use crate::os;
use crate::problem::Problem;
use crate::reduce::Loaded;
use crate::source::SourceFile;

/// Each is loaded with its data, and run on both sides.
const MAX_LAUNCHES: usize = 16;

pub(super) fn saved_launches(
    Loaded { file, input, sides, .. }: &Loaded,
    request: &LaunchRequest,
) -> anyhow::Result<Vec<Launch>> {
    let Some(path) = file.path.as_deref().filter(|path| request.recorded_device(Some(path)).is_some()) else {
        return Ok(Vec::new());
    };
    let own = os::folder_of(path).canonicalize()?;
    let entries = own.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).filter(|folder| *folder != own).collect();
    folders.sort();
    let case = &input.candidates[0].case;
    let kernel = |launch: &Launch| launch.call.as_ref().map(|call| call.kernel.clone());
    let request = LaunchRequest { file: None, ..request.clone() };
    let is_same_source = |path: &Path| os::read_text(path).is_ok_and(|text| text == file.text);
    let mut launches = Vec::new();
    for path in
        folders.iter().map(|folder| folder.join("kernel.cl")).filter(|path| path.is_file() && is_same_source(path))
    {
        let other = SourceFile { path: Some(path), text: file.text.clone() };
        let other = match Input::load(&other, &request, sides.side(Which::Tested).driver(), &SilentReporter) {
            Ok(mut other) => other.candidates.swap_remove(0),
            Err(error) if error.is::<Problem>() => return Err(error),
            Err(_) => continue,
        };
        let launch = &other.case.launch;
        let is_same_build = other.case.without_call().digest() == case.without_call().digest();
        if other.guess.is_none() && is_same_build && kernel(launch) == kernel(&case.launch) {
            launches.push(other.case.launch);
        }
        if launches.len() == MAX_LAUNCHES {
            break;
        }
    }
    Ok(launches)
}
