//! What the layer in an application and clreduce say to each other. Each message is answered before the application
//! goes on, so clreduce knows of a build or a launch before it can crash, and can hold the application back.
//!
//! The layer is built from the standard library alone, so this cannot use serde.

use std::io::{self, Read, Write};
use std::sync::Arc;

/// Holds clreduce's port on the loopback interface, a space, and the word that it expects first.
pub(crate) const ADDRESS: &str = "CLREDUCE_CAPTURE_ADDRESS";
/// Holds a copy of `OCL_ICD_FILENAMES`, which some loaders cut up in place as they read it.
#[cfg_attr(windows, allow(dead_code))]
pub(crate) const NAMED_DRIVERS: &str = "CLREDUCE_CAPTURE_DRIVERS";

pub(crate) trait Wire: Sized {
    fn put(&self, to: &mut dyn Write) -> io::Result<()>;
    fn get(from: &mut dyn Read) -> io::Result<Self>;
}

macro_rules! records {
    ($($(#[$about:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, Hash, PartialEq)]
        pub(crate) struct $name { $($(#[$doc])* pub $field: $ty,)* }

        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                $(self.$field.put(to)?;)*
                Ok(())
            }

            fn get(from: &mut dyn Read) -> io::Result<Self> {
                Ok($name { $($field: Wire::get(from)?,)* })
            }
        }
    )*};
}

macro_rules! choices {
    ($(enum $name:ident { $($(#[$doc:meta])* $variant:ident { $($field:ident: $ty:ty),* },)* })*) => {$(
        #[derive(Clone, Debug, Hash, PartialEq)]
        pub(crate) enum $name { $($(#[$doc])* $variant { $($field: $ty),* },)* }

        impl Wire for $name {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                match self {$($name::$variant { $($field),* } => {
                    stringify!($variant).to_owned().put(to)?;
                    $($field.put(to)?;)*
                })*}
                Ok(())
            }

            fn get(from: &mut dyn Read) -> io::Result<Self> {
                match String::get(from)?.as_str() {
                    $(stringify!($variant) => Ok($name::$variant { $($field: Wire::get(from)?),* }),)*
                    _ => Err(io::ErrorKind::InvalidData.into()),
                }
            }
        }
    )*};
}

records! {
    struct WireUnit {
        source: Vec<u8>,
        options: String,
        /// Given to `clCompileProgram`, by name.
        headers: Vec<(String, Vec<u8>)>,
        /// What the disk held at the time of the build, by path, wherever a header might be looked for.
        files: Vec<(String, Option<String>)>,
    }

    struct WireProgram {
        /// A linked program has several.
        units: Vec<WireUnit>,
        link_options: String,
        /// Where relative paths start.
        folder: String,
    }

    struct WireDevice {
        name: String,
        platform: String,
        driver_version: String,
        /// The driver's own file, where the system tells it.
        library: Option<String>,
    }

    struct WireLaunch {
        /// The global size, the local size and the offset. What is not given is empty.
        sizes: Vec<Vec<usize>>,
        arguments: Vec<WireArgument>,
        /// Why a replay may not start from all that the application's launch did.
        caveat: Option<String>,
    }

    struct WireMemory {
        content: Vec<u8>,
        /// `cl_mem_flags`.
        flags: u64,
        image: Option<WireImage>,
    }

    /// In OpenCL's codes.
    struct WireImage {
        shape: u32,
        order: u32,
        channel: u32,
        /// Width, height, depth and array length.
        sizes: Vec<usize>,
    }

    struct WireReply {
        wants_inputs: bool,
        wants_outputs: bool,
        knows_program: bool,
        max_bytes: u64,
        /// For `ReadHeaders`.
        files: Vec<(String, Option<String>)>,
    }
}

choices! {
    enum WireArgument {
        Value { bytes: Vec<u8> },
        /// Local memory, or a null buffer.
        Size { bytes: usize },
        Sampler { normalized: bool, addressing: u32, filter: u32 },
        Memory { memory: WireMemory },
        SameAs { owner: usize },
    }

    enum Message {
        /// Comes before a build of this program, and asks for its unit's `files`.
        ReadHeaders { program: Arc<WireProgram> },
        Building { id: u64, device: WireDevice, program: Arc<WireProgram> },
        Built { id: u64, status: i32 },
        /// A launch is about to be made. `program` is a digest. With an `obstacle`, no more is said of it.
        Offer { kernel: String, program: u64, obstacle: Option<String> },
        /// The launch that was offered turns out to have an obstacle.
        Passed { why: String },
        Launching { device: WireDevice, program: Option<Arc<WireProgram>>, launch: WireLaunch },
        /// With the content of each argument that has changed, unless it was not read.
        Launched { status: i32, outputs: Option<Vec<Option<Vec<u8>>>> },
    }
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Wire for $ty {
            fn put(&self, to: &mut dyn Write) -> io::Result<()> {
                to.write_all(&(*self as u64).to_le_bytes())
            }

            fn get(from: &mut dyn Read) -> io::Result<Self> {
                let mut bytes = [0; 8];
                from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes) as $ty)
            }
        }
    )*};
}
numbers!(u64 usize u32 i32);

impl Wire for bool {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        u64::from(*self).put(to)
    }

    fn get(from: &mut dyn Read) -> io::Result<bool> {
        Ok(u64::get(from)? != 0)
    }
}

impl Wire for Vec<u8> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.len().put(to).and_then(|()| to.write_all(self))
    }

    fn get(from: &mut dyn Read) -> io::Result<Vec<u8>> {
        let length = usize::get(from)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length)?;
        let is_whole = from.take(length as u64).read_to_end(&mut bytes)? == length;
        if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Wire for String {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.len().put(to).and_then(|()| to.write_all(self.as_bytes()))
    }

    fn get(from: &mut dyn Read) -> io::Result<String> {
        String::from_utf8(Wire::get(from)?).map_err(io::Error::other)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.len().put(to).and_then(|()| self.iter().try_for_each(|item| item.put(to)))
    }

    fn get(from: &mut dyn Read) -> io::Result<Vec<T>> {
        (0..u64::get(from)?).map(|_| T::get(from)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.is_some().put(to).and_then(|()| self.iter().try_for_each(|item| item.put(to)))
    }

    fn get(from: &mut dyn Read) -> io::Result<Option<T>> {
        bool::get(from)?.then(|| T::get(from)).transpose()
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        T::put(self, to)
    }

    fn get(from: &mut dyn Read) -> io::Result<Arc<T>> {
        T::get(from).map(Arc::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, to: &mut dyn Write) -> io::Result<()> {
        self.0.put(to).and_then(|()| self.1.put(to))
    }

    fn get(from: &mut dyn Read) -> io::Result<(A, B)> {
        Ok((A::get(from)?, B::get(from)?))
    }
}

#[test]
fn a_message_arrives_whole_or_not_at_all() {
    let unit = WireUnit {
        source: vec![0xff, 1],
        options: "-Dé".into(),
        headers: vec![("a.h".into(), vec![2])],
        files: vec![("/b.h".into(), None)],
    };
    let memory = WireMemory {
        content: vec![7; 9],
        flags: 4,
        image: Some(WireImage { sizes: vec![1, 2], ..WireImage::default() }),
    };
    let message = Message::Launching {
        device: WireDevice::default(),
        program: Some(WireProgram { units: vec![unit], ..WireProgram::default() }.into()),
        launch: WireLaunch {
            sizes: vec![vec![8], vec![]],
            arguments: vec![WireArgument::Memory { memory }],
            caveat: None,
        },
    };
    let mut bytes = Vec::new();
    message.put(&mut bytes).unwrap();
    assert_eq!(Message::get(&mut &bytes[..]).unwrap(), message);
    assert!((0..bytes.len()).all(|length| Message::get(&mut &bytes[..length]).is_err()));
}
