//! The file of `--log`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, ensure};

use crate::job::Event;
use crate::os;

/// How each line starts.
const OPENING: &[u8] = br#"{"event":"#;

pub(super) struct Log(Mutex<File>);

impl Log {
    pub fn create(path: &Path) -> anyhow::Result<Log> {
        let shown = path.display();
        // Even a new file of such a name could be read as an input.
        let is_named_as_input = regex::regex!(r"(?i)\.(cl|c|h|toml)$").is_match(&shown.to_string());
        ensure!(
            !is_named_as_input,
            "--log names the file to write, and {shown} is an input's name\nTry --log run.log."
        );
        let file = os::create_stream(path, &is_log).with_context(|| format!("cannot write the log to {shown}"))?;
        Ok(Log(Mutex::new(file)))
    }

    /// A log that can no longer be written is no reason to lose a reduction.
    pub fn write(&self, event: &Event) {
        let _ = self.0.lock().unwrap().write_all(format!("{}\n", serde_json::json!(event)).as_bytes());
    }
}

/// A log may be empty. Other programs' logs have an `event` too, but not these.
fn is_log(path: &Path) -> bool {
    let mut head = Vec::new();
    let was_read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut head)).is_ok();
    let is_known = |rest: &[u8]| {
        [r#""stage","name":"#, r#""variant","pass":"#, r#""saved","tokens":"#]
            .iter()
            .any(|event| rest.starts_with(event.as_bytes()))
    };
    was_read && (head.is_empty() || head.strip_prefix(OPENING).is_some_and(is_known))
}
