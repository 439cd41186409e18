//! The file of `--log`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, ensure};

use crate::events::Event;
use crate::os;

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

/// Whether it holds nothing but clreduce's events. A run that was killed may have left the last one unfinished.
fn is_log(path: &Path) -> bool {
    let event = regex::regex!(
        r#"^\{"event":"(stage","name":"[a-z-]+","seconds"|variant","pass":"\w+","tokens"|saved","tokens"):"#
    );
    File::open(path)
        .is_ok_and(|file| BufReader::new(file).lines().all(|line| line.is_ok_and(|line| event.is_match(&line))))
}
