//! What the layer in an application and clreduce say to each other. Each message is answered before the application
//! goes on, so clreduce knows of a build or a launch before it can crash, and can hold the application back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::api::{Bytes, CallId, Footprint, Notice};

/// Holds the private folder that has clreduce's socket, and each process's log of calls.
pub(crate) const FOLDER: &str = "CLREDUCE_CAPTURE_FOLDER";
/// Holds the name of a [`HostChecks`].
pub(crate) const CHECKS: &str = "CLREDUCE_CAPTURE_CHECKS";
/// Holds a copy of `OCL_ICD_FILENAMES`, which some loaders cut up in place as they read it.
#[cfg_attr(windows, allow(dead_code))]
pub(crate) const NAMED_DRIVERS: &str = "CLREDUCE_CAPTURE_DRIVERS";

/// Gives `open` the address of the socket, or on Windows of the pipe.
pub(crate) fn at_socket<T>(folder: &Path, open: impl FnOnce(PathBuf) -> std::io::Result<T>) -> std::io::Result<T> {
    #[cfg(unix)]
    {
        // A socket's path has at most 107 bytes, and the folder's may have more.
        let folder = std::fs::File::open(folder)?;
        open(format!("/proc/self/fd/{}/socket", std::os::fd::AsRawFd::as_raw_fd(&folder)).into())
    }
    #[cfg(windows)]
    open(Path::new(r"\\.\pipe\").join(folder.file_name().unwrap_or_default()))
}

/// What the layer does about the application's own calls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HostChecks {
    Off,
    /// It checks and records them, and changes no data.
    Observe,
    /// It checks them, and withholds the data of a read until the application has waited for it.
    Provoke,
}

impl HostChecks {
    pub fn name(self) -> &'static str {
        match self {
            HostChecks::Off => "off",
            HostChecks::Observe => "observe",
            HostChecks::Provoke => "provoke",
        }
    }
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub(crate) struct WireUnit {
    #[serde(with = "serde_bytes")]
    pub source: Vec<u8>,
    pub options: String,
    /// Given to `clCompileProgram`, by name.
    pub headers: Vec<(String, Vec<u8>)>,
    /// What the disk held at the time of the build, by path, wherever a header might be looked for.
    pub files: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub(crate) struct WireProgram {
    /// A linked program has several.
    pub units: Vec<WireUnit>,
    pub link_options: String,
    /// Where relative paths start.
    pub folder: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct WireDevice {
    pub name: String,
    pub platform: String,
    pub driver_version: String,
    /// The driver's own file, where the system tells it.
    pub library: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct WireLaunch {
    /// The global size, the local size and the offset. What is not given is empty.
    pub sizes: Vec<Vec<usize>>,
    pub arguments: Vec<WireArgument>,
    /// Why a replay may not start from all that the application's launch did.
    pub caveat: Option<String>,
    pub call: Option<CallId>,
    /// By argument: the call that set it, and the call that made its object.
    pub calls_behind: BTreeMap<u32, (CallId, Option<CallId>)>,
}

#[derive(Clone, Hash, Serialize, Deserialize)]
pub(crate) enum WireArgument {
    Value {
        bytes: Vec<u8>,
    },
    /// Local memory, or a null buffer.
    Size {
        bytes: usize,
    },
    Sampler {
        normalized: bool,
        addressing: u32,
        filter: u32,
    },
    Memory {
        memory: WireMemory,
    },
    SameAs {
        owner: usize,
    },
}

#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub(crate) struct WireMemory {
    #[serde(with = "serde_bytes")]
    pub content: Vec<u8>,
    /// `cl_mem_flags`.
    pub flags: u64,
    pub image: Option<WireImage>,
    /// The bytes that nothing has set.
    pub unset: Bytes,
}

/// In OpenCL's codes.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub(crate) struct WireImage {
    pub shape: u32,
    pub order: u32,
    pub channel: u32,
    /// Width, height, depth and array length.
    pub sizes: Vec<usize>,
}

/// A function of OpenCL's, and the stack that calls it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CallSite {
    pub function: String,
    /// From the innermost that is outside the loader.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// The executable or the library.
    pub library: Option<String>,
    pub function: Option<String>,
    /// The file, the line and the column, from the debug information.
    pub place: Option<(String, u32, Option<u32>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Comes first on each connection. `log` names a file in the folder.
    Hello {
        process: u32,
        log: String,
    },
    /// Comes before any call from this site is named.
    Site {
        id: u32,
        site: CallSite,
    },
    Notice(Notice),
    /// Comes before a build of this program, and asks for its unit's `files`.
    ReadHeaders {
        program: Arc<WireProgram>,
    },
    Building {
        id: u64,
        device: WireDevice,
        program: Arc<WireProgram>,
    },
    Built {
        id: u64,
        status: i32,
    },
    /// A launch is about to be made, after some that were `skipped`. `program` is a digest. With an `obstacle`, no
    /// more is said of it.
    Offer {
        kernel: String,
        skipped: u64,
        program: u64,
        obstacle: Option<String>,
    },
    /// The launch that was offered turns out to have an obstacle.
    Passed {
        why: String,
    },
    Launching {
        device: WireDevice,
        program: Option<Arc<WireProgram>>,
        launch: WireLaunch,
    },
    /// With the content of each argument that has changed, unless it was not read.
    Launched {
        status: i32,
        outputs: Option<Vec<Option<ByteBuf>>>,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WireReply {
    pub wants_inputs: bool,
    pub wants_outputs: bool,
    pub knows_program: bool,
    pub max_bytes: u64,
    /// How many of the kernel's next launches are not to be offered.
    pub skip: u64,
    /// For `ReadHeaders`.
    pub files: Vec<(String, Option<String>)>,
    /// For `Launched`, by argument.
    pub footprints: Vec<Footprint>,
}
