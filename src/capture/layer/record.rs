//! Writes launches and builds into the dump, in the layout of Intel's Intercept Layer, before they happen.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Argument, NEXT, Unit, Word, known, next};

type Files = Vec<(String, Vec<u8>)>;

/// A launch that has come again this often with the same data is no longer read back.
const MOST_REPEATS: usize = 3;

fn setting(name: &str) -> Option<String> {
    std::env::var(format!("CLREDUCE_CAPTURE_{name}")).ok().filter(|value| !value.is_empty())
}

fn number(name: &str) -> u64 {
    setting(name).and_then(|value| value.parse().ok()).unwrap_or(0)
}

fn dump() -> Option<PathBuf> {
    std::env::var_os("CLREDUCE_CAPTURE_DUMP").map(PathBuf::from)
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn append(name: &str, line: &str) {
    let file = dump().and_then(|dump| File::options().create(true).append(true).open(dump.join(name)).ok());
    let _ = file.map(|mut file| file.write_all(format!("{line}\n").as_bytes()));
}

/// For `clreduce capture` to pass on: the application's own output is not ours to write to.
pub(super) fn note(text: &str) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.iter().any(|known| known == text) {
        said.push(text.into());
        append("notes", text);
    }
}

/// How many things were written, by any of the application's processes, and their size.
fn ledger() -> (usize, u64) {
    // With how far the file has been read.
    static READ: Mutex<(u64, usize, u64)> = Mutex::new((0, 0, 0));
    let (read, count, bytes) = &mut *READ.lock().unwrap_or_else(PoisonError::into_inner);
    let mut new = String::new();
    if let Some(mut file) = dump().and_then(|dump| File::open(dump.join("ledger")).ok()) {
        *read += file.seek(SeekFrom::Start(*read)).and_then(|_| file.read_to_string(&mut new)).unwrap_or(0) as u64;
    }
    *count += new.lines().count();
    *bytes += new.lines().filter_map(|line| line.parse::<u64>().ok()).sum::<u64>();
    (*count, *bytes)
}

fn write(folder: &Path, files: &Files) -> Option<()> {
    files.iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, content)).ok()
    })
}

fn program_files(units: &[Unit]) -> Files {
    let folder = std::env::current_dir().unwrap_or_default();
    let mut files = vec![("workingFolder.txt".into(), folder.into_os_string().into_encoded_bytes())];
    for (index, unit) in units.iter().enumerate() {
        let suffix = if index == 0 { String::new() } else { index.to_string() };
        files.extend([
            (format!("buildOptions{suffix}.txt"), unit.options.clone()),
            (format!("kernel{suffix}.cl"), unit.source.clone()),
        ]);
        let stays_inside = |name: &str| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        files.extend(
            unit.headers
                .iter()
                .filter(|(name, _)| stays_inside(name))
                .map(|(name, text)| (format!("headers/{name}"), text.clone())),
        );
    }
    files
}

pub(super) fn start_build(unit: &Unit) -> Option<PathBuf> {
    let mentions = |name: &str| unit.source.windows(name.len()).any(|window| window == name.as_bytes());
    let is_wanted =
        setting("KERNELS").is_none_or(|names| names.split(',').any(|name| !name.is_empty() && mentions(name)));
    let has_room = ledger().1 + unit.source.len() as u64 <= number("BYTES");
    let folder = dump().filter(|_| is_wanted && has_room)?.join(format!("build-{:016x}", digest(unit)));
    write(&folder, &program_files(std::slice::from_ref(unit))).map(|()| folder)
}

/// A build stays in the dump only if it failed or never returned.
pub(super) fn end_build(folder: Option<PathBuf>, status: i32) {
    match folder {
        Some(folder) if status == 0 => drop(fs::remove_dir_all(folder)),
        Some(folder) => {
            append("ledger", &fs::metadata(folder.join("kernel.cl")).map_or(0, |file| file.len()).to_string())
        }
        None => {}
    }
}

/// An answer of a `clGet…Info` function.
unsafe fn info<T: Copy>(slot: usize, object: Word, name: u32, mut value: T) -> T {
    // SAFETY: the driver writes no more than the size that it is given.
    unsafe {
        next!(slot, object => Word, name => u32, size_of::<T>() => usize, &raw mut value => *mut T, 0 => Word; i32)
    };
    value
}

const KERNEL_INFO: usize = 39;
const MEMORY_INFO: usize = 20;
const IMAGE_INFO: usize = 21;
const SAMPLER_INFO: usize = 25;

#[derive(Default)]
struct Seen {
    launches: u64,
    recorded: u64,
    repeats: BTreeMap<u64, usize>,
}

/// `sizes` are the global size, the local size and the offset; `events` are those that the launch waits for.
pub(super) unsafe fn launch(queue: Word, kernel: Word, sizes: [&[usize]; 3], events: &[Word]) -> Option<()> {
    static SEEN: Mutex<BTreeMap<String, Seen>> = Mutex::new(BTreeMap::new());
    let seen = || SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: these ask for the kernel's name, program and number of arguments.
    let (name, program, count) = unsafe {
        (
            info(KERNEL_INFO, kernel, 0x1190, [0u8; 1024]),
            info(KERNEL_INFO, kernel, 0x1194, 0),
            info(KERNEL_INFO, kernel, 0x1191, 0u32),
        )
    };
    let name = String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned();
    if setting("KERNELS").is_some_and(|names| names.split(',').all(|wanted| wanted != name)) {
        return None;
    }
    let skip = |why: &str| {
        note(&format!("{name}: {why}"));
        None
    };
    {
        let mut seen = seen();
        let seen = seen.entry(name.clone()).or_default();
        seen.launches += 1;
        if seen.launches <= number("SKIP") {
            return None;
        } else if seen.recorded >= number("LAUNCHES") {
            return skip("later launches were not recorded; see --per-kernel and --skip");
        }
    }
    let (units, arguments) = {
        let known = known();
        let Some(units) = known.programs.get(&program) else {
            return skip(
                "its program came as a binary, so there is no source; turn off the application's kernel cache",
            );
        };
        if !known.unset_user_events.is_empty() {
            return skip(
                "a launch was passed over, since reading its data while a user event is pending could deadlock",
            );
        }
        (
            units.clone(),
            (0..count)
                .map(|index| known.arguments.get(&kernel)?.get(&index).cloned())
                .collect::<Option<Vec<Argument>>>()?,
        )
    };
    let outline = digest((program, sizes, &arguments));
    if seen().get(&name)?.repeats.get(&outline).is_some_and(|repeats| *repeats >= MOST_REPEATS) {
        return skip("a launch kept coming with the same data, so its later data was not looked at; see --skip");
    }

    let (mut files, mut room) = (program_files(&units), number("BYTES").saturating_sub(ledger().1));
    for (index, argument) in arguments.iter().enumerate() {
        // SAFETY: the arguments were accepted for this kernel, and the queue is the launch's own.
        match unsafe { argument_files(index, argument, &arguments, (queue, events), &mut room) } {
            Ok(more) => files.extend(more),
            Err(why) => return skip(why),
        }
    }
    let line = |sizes: &[usize]| sizes.iter().map(|size| format!("{size} ")).collect::<String>() + "\n";
    files.push(("kernelName.txt".into(), name.clone().into()));
    // Last, so that it marks the launch as whole.
    files.push(("worksizes.txt".into(), sizes.map(line).concat().into()));

    let marker = dump()?.join(format!("seen-{:016x}", digest(&files)));
    if File::create_new(marker).is_err() {
        *seen().get_mut(&name)?.repeats.entry(outline).or_default() += 1;
        return None;
    }
    seen().get_mut(&name)?.recorded += 1;
    let folder = dump()?.join(format!("launch-{:06}-{:016x}", ledger().0, digest(&files)));
    append("ledger", &files.iter().map(|(_, content)| content.len()).sum::<usize>().to_string());
    write(&folder, &files).or_else(|| skip("a launch could not be written; is the disk full?"))
}

unsafe fn argument_files(
    index: usize,
    argument: &Argument,
    all: &[Argument],
    (queue, events): (Word, &[Word]),
    room: &mut u64,
) -> Result<Files, &'static str> {
    let bytes = match argument {
        Argument::Size(size) => return Ok(vec![(format!("Local{index}.txt"), size.to_string().into())]),
        Argument::SharedMemory => return Err("shared virtual memory is not supported"),
        Argument::Bytes(bytes) => bytes,
    };
    let handle = bytes.as_slice().try_into().map_or(0, Word::from_ne_bytes);
    if handle != 0 && known().samplers.contains(&handle) {
        // SAFETY: these ask for its normalisation, addressing and filter.
        let [normalized, addressing, filter] =
            [0x1152, 0x1153, 0x1154].map(|name| unsafe { info(SAMPLER_INFO, handle, name, 0u32) } as usize);
        let addressing = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"]
            .get(addressing.wrapping_sub(0x1130))
            .unwrap_or(&"NONE");
        let text = format!(
            "{} {addressing} {}",
            if normalized == 0 { "FALSE" } else { "TRUE" },
            if filter == 0x1141 { "LINEAR" } else { "NEAREST" }
        );
        return Ok(vec![(format!("Sampler{index}.txt"), text.into())]);
    }
    if !known().memories.contains(&handle) {
        return Ok(vec![(format!("Argument{index}.bin"), bytes.clone())]);
    }
    // In the place of the handle, which differs from run to run: a number that is the same for the same object.
    let first = all.iter().position(|other| matches!(other, Argument::Bytes(other) if other == bytes)).unwrap_or(index);
    let mut files = vec![(format!("Argument{index}.bin"), (first as u64 + 1).to_le_bytes().to_vec())];
    if first == index {
        // SAFETY: the handle is a live memory object.
        files.extend(unsafe { memory_files(index, handle, queue, events, room) }?);
    }
    Ok(files)
}

unsafe fn memory_files(
    index: usize,
    memory: Word,
    queue: Word,
    events: &[Word],
    room: &mut u64,
) -> Result<Files, &'static str> {
    const BUFFER: u32 = 0x10F0;
    let (count, events) = (events.len() as u32, if events.is_empty() { 0 } else { events.as_ptr() as Word });
    // SAFETY: the object is live, every read blocks, and `content` has the object's size.
    unsafe {
        let (kind, mut files, origin) = (info(MEMORY_INFO, memory, 0x1100, 0u32), Files::new(), [0usize; 3]);
        let (mut size, mut region) = (info(MEMORY_INFO, memory, 0x1102, 0usize), [1usize; 3]);
        if kind != BUFFER {
            let [pixel, width, height, depth, length] =
                [0x1111, 0x1114, 0x1115, 0x1116, 0x1117].map(|name| info(IMAGE_INFO, memory, name, 0usize));
            let [order, channel] = info(IMAGE_INFO, memory, 0x1110, [0u32; 2]);
            region = match kind {
                0x10F3 => [width, height, length],
                0x10F5 => [width, length, 1],
                _ => [width, height.max(1), depth.max(1)],
            };
            size = pixel * region.iter().product::<usize>();
            files.push((
                format!("Image_MetaData_{index}.txt"),
                format!("{width}\n{height}\n{depth}\n{length}\n0\n0\n{channel}\n{order}\n{kind}\n").into(),
            ));
        }
        *room = room.checked_sub(size as u64).ok_or("a launch was passed over to stay within --max-mb")?;

        // It goes through a copy, since the application may have barred the host from reading the object itself.
        let (mut content, mut copied) = (vec![0u8; size], 0 as Word);
        let copy = next!(14, info(MEMORY_INFO, memory, 0x1106, 0) => Word, 1 => u64, size => usize, 0 => Word, 0 => Word; Word);
        let (origin, region, done) = (origin.as_ptr() as Word, region.as_ptr() as Word, &raw mut copied as Word);
        let status = match kind {
            BUFFER => {
                next!(50, queue => Word, memory => Word, copy => Word, 0 => usize, 0 => usize, size => usize, count => u32, events => Word, done => Word; i32)
            }
            _ => {
                next!(54, queue => Word, memory => Word, copy => Word, origin => Word, region => Word, 0 => usize, count => u32, events => Word, done => Word; i32)
            }
        };
        let is_read = status == 0
            && next!(48, queue => Word, copy => Word, 1 => u32, 0 => usize, size => usize, content.as_mut_ptr() => *mut u8, 1 => u32, done => Word, 0 => Word; i32)
                == 0;
        for (release, object) in [(44, copied), (18, copy)].into_iter().filter(|(_, object)| *object != 0) {
            next!(release, object => Word; i32);
        }
        files.push((format!("Pre/Arg_{index}.bin"), content));
        if is_read { Ok(files) } else { Err("a launch was passed over, since its data could not be read") }
    }
}
