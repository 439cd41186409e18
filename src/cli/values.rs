//! Reads the values of flags.

use std::time::Duration;

use crate::triage::Shard;

// Named, so that clap takes each for one value and not for a repeated flag.
pub(super) type Sizes = Vec<usize>;
pub(super) type Words = Vec<String>;

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0).ok_or("give a number of seconds above 0")?;
    Ok(Duration::from_secs_f64(f64::min(seconds, 1e8)))
}

pub(super) fn sizes(text: &str) -> Result<Sizes, String> {
    let sizes: Option<Sizes> = text.split(',').map(|size| size.trim().parse().ok().filter(|size| *size > 0)).collect();
    sizes.filter(|sizes| sizes.len() <= 3).ok_or("give one to three sizes above 0, such as 64,2".into())
}

pub(super) fn shard(text: &str) -> Result<Shard, String> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    shard
        .filter(|shard| shard.count > 0 && shard.index <= shard.count)
        .ok_or("give I/N with I at most N, such as 2/8".into())
}

pub(super) fn assignment(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("give KEY=VALUE".into())
}

pub(super) fn shell_words(text: &str) -> Result<Words, String> {
    shlex::split(text).ok_or("a quote is not closed".into())
}
