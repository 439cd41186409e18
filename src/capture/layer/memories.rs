//! Reading what an argument refers to: a buffer, an image, or a part of shared memory.

use super::driver::{About, Word, call_at, context_of_queue, device_of_queue, extension, next};
use super::launches::Obstacle;
use super::objects::{Setting, known};
use super::tables::entry;
use super::wire::{WireImage, WireMemory};

const BUFFER: u32 = 0x10F0;
const HOST_CANNOT_READ: u64 = 1 << 7 | 1 << 9;
const SVM_ATOMICS: u64 = 1 << 11;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct MemoryPlace {
    kind: MemoryKind,
    flags: u64,
    /// The object or the allocation that it is a part of.
    pub root: Word,
    offset: usize,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum MemoryKind {
    Buffer(Word),
    Image { handle: Word, region: [usize; 3] },
    Shared,
    Unified,
}

impl MemoryPlace {
    /// `None` if the setting refers to no memory.
    pub unsafe fn of(setting: &Setting, queue: Word) -> Result<Option<MemoryPlace>, Obstacle> {
        match setting {
            Setting::Bytes(_) => {
                let object = setting.word().and_then(|handle| Some((handle, *known().memories.get(&handle)?)));
                Ok(object.map(|(handle, root)| MemoryPlace::of_object(handle, root)))
            }
            Setting::Size(_) | Setting::Pointer(0) => Ok(None),
            &Setting::Pointer(pointer) => match MemoryPlace::of_pointer(pointer, queue) {
                Some(place) if place.flags & SVM_ATOMICS != 0 => Err("the host may change its memory while it runs"),
                None => Err("an argument points into memory of unknown size"),
                place => Ok(place),
            },
        }
    }

    /// `None` if it points into no allocation of the driver's.
    pub unsafe fn of_pointer(pointer: Word, queue: Word) -> Option<MemoryPlace> {
        MemoryPlace::shared(pointer).or_else(|| MemoryPlace::unified(pointer, queue))
    }

    unsafe fn of_object(handle: Word, root: Word) -> MemoryPlace {
        let [size, offset] = [0x1102, 0x1108].map(|name| About::Memory.get::<usize>(handle, name));
        let flags = About::Memory.get(handle, 0x1101);
        let Some(WireImage { shape, sizes, .. }) = image(handle) else {
            return MemoryPlace { kind: MemoryKind::Buffer(handle), flags, root, offset, size };
        };
        let region = match shape {
            0x10F3 => [sizes[0], sizes[1], sizes[3]],
            0x10F5 => [sizes[0], sizes[3], 1],
            _ => [sizes[0], sizes[1].max(1), sizes[2].max(1)],
        };
        let size = region.iter().product::<usize>() * About::Image.get::<usize>(handle, 0x1111);
        MemoryPlace { kind: MemoryKind::Image { handle, region }, flags, root, offset: 0, size }
    }

    fn within(kind: MemoryKind, flags: u64, root: Word, size: usize, pointer: Word) -> Option<MemoryPlace> {
        let offset = pointer.checked_sub(root).filter(|offset| *offset < size)?;
        Some(MemoryPlace { kind, flags, root, offset, size: size - offset })
    }

    fn shared(pointer: Word) -> Option<MemoryPlace> {
        let (root, allocation) =
            known().allocations.range(..=pointer).next_back().map(|(root, found)| (*root, *found))?;
        MemoryPlace::within(MemoryKind::Shared, allocation.flags, root, allocation.size, pointer)
    }

    unsafe fn unified(pointer: Word, queue: Word) -> Option<MemoryPlace> {
        if !known().has_unified_memory {
            return None;
        }
        let ask =
            Some(extension(device_of_queue(queue), c"clGetMemAllocInfoINTEL")).filter(|function| *function != 0)?;
        let context = context_of_queue(queue);
        let [root, size] = [0x419B, 0x419C].map(|name| {
            let mut value = 0;
            call_at!(ask, context => Word, pointer => Word, name => u32, size_of::<Word>() => usize, &raw mut value => *mut Word, 0 => Word; i32);
            value
        });
        MemoryPlace::within(MemoryKind::Unified, 0, root, size, pointer)
    }

    pub fn overlaps(self, other: MemoryPlace) -> bool {
        self.root == other.root && self.offset < other.offset + other.size && other.offset < self.offset + self.size
    }

    fn is_shared(self) -> bool {
        matches!(self.kind, MemoryKind::Shared | MemoryKind::Unified)
    }

    pub fn is_inside_allocation(self) -> bool {
        self.is_shared() && self.offset > 0
    }

    /// Whether `data` holds an address in this place's allocation. A replay would have the allocation elsewhere.
    pub fn is_pointed_to_by(self, data: &[u8]) -> bool {
        let allocation = self.root..self.root + self.offset + self.size;
        self.is_shared() && data.as_chunks().0.iter().any(|word| allocation.contains(&Word::from_ne_bytes(*word)))
    }

    pub unsafe fn memory(self, queue: Word) -> Result<WireMemory, Obstacle> {
        let content = self.read(queue)?;
        let image = if let MemoryKind::Image { handle, .. } = self.kind { image(handle) } else { None };
        Ok(WireMemory { content, flags: self.flags, image })
    }

    /// It waits for all that is ahead of it in the queue.
    pub unsafe fn read(self, queue: Word) -> Result<Vec<u8>, Obstacle> {
        let mut content = vec![0u8; self.size];
        let into = content.as_mut_ptr() as Word;
        let size = self.size;
        let start = self.root + self.offset;
        let copy = |function| call_at!(function, queue => Word, 1 => u32, into => Word, start => Word, size => usize, 0 => u32, 0 => Word, 0 => Word; i32);
        let status = match self.kind {
            MemoryKind::Buffer(handle) if self.flags & HOST_CANNOT_READ == 0 => read_buffer(queue, handle, size, into),
            MemoryKind::Buffer(handle) => through_copy(
                queue,
                handle,
                size,
                into,
                |copy| next!(50, queue => Word, handle => Word, copy => Word, 0 => usize, 0 => usize, size => usize, 0 => u32, 0 => Word, 0 => Word; i32),
            ),
            MemoryKind::Image { handle, region } => through_copy(
                queue,
                handle,
                size,
                into,
                |copy| next!(54, queue => Word, handle => Word, copy => Word, &[0; 3] => &[usize; 3], &region => &[usize; 3], 0 => usize, 0 => u32, 0 => Word, 0 => Word; i32),
            ),
            // clEnqueueSVMMemcpy
            MemoryKind::Shared => copy(entry(129, queue)),
            MemoryKind::Unified => copy(extension(device_of_queue(queue), c"clEnqueueMemcpyINTEL")),
        };
        if status == 0 { Ok(content) } else { Err("its data could not be read") }
    }
}

unsafe fn image(handle: Word) -> Option<WireImage> {
    let shape = Some(About::Memory.get(handle, 0x1100)).filter(|shape| *shape != BUFFER)?;
    let [order, channel] = About::Image.get(handle, 0x1110);
    Some(WireImage {
        shape,
        order,
        channel,
        sizes: [0x1114, 0x1115, 0x1116, 0x1117].map(|name| About::Image.get(handle, name)).into(),
    })
}

unsafe fn read_buffer(queue: Word, buffer: Word, size: usize, into: Word) -> i32 {
    next!(48, queue => Word, buffer => Word, 1 => u32, 0 => usize, size => usize, into => Word, 0 => u32, 0 => Word, 0 => Word; i32)
}

/// For an object that the application may have barred the host from reading.
unsafe fn through_copy(queue: Word, original: Word, size: usize, into: Word, fill: impl FnOnce(Word) -> i32) -> i32 {
    // clCreateBuffer, clFinish and clReleaseMemObject
    let copy =
        next!(14, About::Memory.get(original, 0x1106) => Word, 1 => u64, size => usize, 0 => Word, 0 => Word; Word);
    let status = fill(copy) | next!(47, queue => Word; i32) | read_buffer(queue, copy, size, into);
    status | next!(18, copy => Word; i32)
}
