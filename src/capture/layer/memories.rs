//! Reading what an argument refers to: a buffer, an image, or a part of shared memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::Handle;
use super::commands::WaitList;
use super::driver::{About, context_of_queue, device_of_queue, next, next_extension};
use super::follow::checking;
use super::launches::Obstacle;
use super::objects::{Setting, known};
use super::wire::{WireImage, WireMemory};
use crate::api::{Geometry, MemoryTraits};

const HOST_CANNOT_READ: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const UNREADABLE: Obstacle = "its data could not be read";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct MemoryPlace {
    kind: MemoryKind,
    flags: u64,
    /// The object or the allocation that it is a part of.
    pub root: Handle,
    offset: usize,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum MemoryKind {
    Buffer(Handle),
    Image { handle: Handle, region: [usize; 3] },
    Shared,
    Unified,
}

impl MemoryPlace {
    /// `None` if the setting refers to no memory.
    pub unsafe fn of(setting: &Setting, queue: Handle) -> Result<Option<MemoryPlace>, Obstacle> {
        match setting {
            Setting::Bytes(_) => {
                let object = setting.word().and_then(|handle| Some((handle, *known().memories.get(&handle)?)));
                Ok(object.map(|(handle, root)| MemoryPlace::of_object(handle, root)))
            }
            Setting::Size(_) | Setting::Pointer(0) => Ok(None),
            &Setting::Pointer(pointer) => match MemoryPlace::of_pointer(pointer, queue) {
                Some(place) if place.flags & CL_MEM_SVM_ATOMICS != 0 => {
                    Err("the host may change its memory while it runs")
                }
                None => Err("an argument points into memory of unknown size"),
                place => Ok(place),
            },
        }
    }

    /// `None` if it points into no allocation of the driver's.
    pub unsafe fn of_pointer(pointer: Handle, queue: Handle) -> Option<MemoryPlace> {
        MemoryPlace::shared(pointer).or_else(|| MemoryPlace::unified(pointer, queue))
    }

    unsafe fn of_object(handle: Handle, root: Handle) -> MemoryPlace {
        let [size, offset] = [CL_MEM_SIZE, CL_MEM_OFFSET].map(|name| About::Memory.get::<usize>(handle, name));
        let flags = About::Memory.get(handle, CL_MEM_FLAGS);
        let Some(Geometry { pixel_size, extent: region, .. }) = geometry(handle) else {
            return MemoryPlace { kind: MemoryKind::Buffer(handle), flags, root, offset, size };
        };
        let size = region.iter().product::<usize>() * pixel_size;
        MemoryPlace { kind: MemoryKind::Image { handle, region }, flags, root, offset: 0, size }
    }

    fn within(kind: MemoryKind, flags: u64, root: Handle, size: usize, pointer: Handle) -> Option<MemoryPlace> {
        let offset = pointer.checked_sub(root).filter(|offset| *offset < size)?;
        Some(MemoryPlace { kind, flags, root, offset, size: size - offset })
    }

    fn shared(pointer: Handle) -> Option<MemoryPlace> {
        let (root, allocation) =
            known().allocations.range(..=pointer).next_back().map(|(root, found)| (*root, *found))?;
        MemoryPlace::within(MemoryKind::Shared, allocation.flags, root, allocation.size, pointer)
    }

    unsafe fn unified(pointer: Handle, queue: Handle) -> Option<MemoryPlace> {
        if !known().has_unified_memory {
            return None;
        }
        let context = context_of_queue(queue) as cl_context;
        let [root, size] = [CL_MEM_ALLOC_BASE_PTR_INTEL, CL_MEM_ALLOC_SIZE_INTEL].map(|name| {
            let mut value: Handle = 0;
            let into = (&raw mut value).cast();
            next_extension!(
                clGetMemAllocInfoINTEL_t,
                on device_of_queue(queue),
                clGetMemAllocInfoINTEL(context, pointer as _, name, size_of::<Handle>(), into, null_mut())
            );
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
        self.is_shared() && data.as_chunks().0.iter().any(|word| allocation.contains(&Handle::from_ne_bytes(*word)))
    }

    pub unsafe fn without_content(self) -> WireMemory {
        let image = if let MemoryKind::Image { handle, .. } = self.kind { image(handle) } else { None };
        WireMemory { flags: self.flags, image, ..WireMemory::default() }
    }

    pub unsafe fn memory(self, queue: Handle) -> Result<WireMemory, Obstacle> {
        let content = self.read(queue)?;
        let unset = match self.kind {
            MemoryKind::Buffer(handle) | MemoryKind::Image { handle, .. } => checking().model.unset_bytes(handle),
            MemoryKind::Shared | MemoryKind::Unified => Default::default(),
        };
        Ok(WireMemory { content, unset, ..self.without_content() })
    }

    /// It waits for all that is ahead of it in the queue.
    pub unsafe fn read(self, queue: Handle) -> Result<Vec<u8>, Obstacle> {
        let mut content = vec![0u8; self.size];
        let into = content.as_mut_ptr().cast();
        let size = self.size;
        let start = (self.root + self.offset) as *const c_void;
        let status = match self.kind {
            MemoryKind::Buffer(handle) if self.flags & HOST_CANNOT_READ == 0 => {
                read_buffer(queue, handle as cl_mem, size, into)
            }
            MemoryKind::Buffer(handle) => through_copy(queue, handle, size, into, |copy| {
                next!(clEnqueueCopyBuffer(queue, handle as cl_mem, copy, 0, 0, size, 0, null(), null_mut()))
            }),
            MemoryKind::Image { handle, region } => through_copy(queue, handle, size, into, |copy| {
                let (origin, region) = (ORIGIN.as_ptr(), region.as_ptr());
                next!(clEnqueueCopyImageToBuffer(
                    queue,
                    handle as cl_mem,
                    copy,
                    origin,
                    region,
                    0,
                    0,
                    null(),
                    null_mut()
                ))
            }),
            MemoryKind::Shared => next!(clEnqueueSVMMemcpy(queue, CL_TRUE, into, start, size, 0, null(), null_mut())),
            MemoryKind::Unified => next_extension!(
                clEnqueueMemcpyINTEL_t,
                on device_of_queue(queue),
                clEnqueueMemcpyINTEL(queue as _, CL_TRUE, into, start, size, 0, null(), null_mut())
            ),
        };
        if status == CL_SUCCESS { Ok(content) } else { Err(UNREADABLE) }
    }

    /// Gives the event of a read that does not block. `into` must stay until that has ended.
    pub unsafe fn start_reading(self, queue: Handle, waits: WaitList, into: &mut [u8]) -> Result<Handle, Obstacle> {
        let WaitList { count, events } = waits;
        let into = into.as_mut_ptr().cast();
        let mut event = null_mut();
        let status = match self.kind {
            MemoryKind::Buffer(handle) => {
                next!(clEnqueueReadBuffer(
                    queue,
                    handle as cl_mem,
                    CL_FALSE,
                    0,
                    self.size,
                    into,
                    count,
                    events,
                    &mut event
                ))
            }
            MemoryKind::Image { handle, region } => next!(clEnqueueReadImage(
                queue,
                handle as cl_mem,
                CL_FALSE,
                ORIGIN.as_ptr(),
                region.as_ptr(),
                0,
                0,
                into,
                count,
                events,
                &mut event
            )),
            MemoryKind::Shared | MemoryKind::Unified => return Err(UNREADABLE),
        };
        if status == CL_SUCCESS { Ok(event as Handle) } else { Err(UNREADABLE) }
    }
}

static ORIGIN: [usize; 3] = [0; 3];

unsafe fn image(handle: Handle) -> Option<WireImage> {
    let shape = Some(About::Memory.get(handle, CL_MEM_TYPE)).filter(|shape| *shape != CL_MEM_OBJECT_BUFFER)?;
    let [order, channel] = About::Image.get(handle, CL_IMAGE_FORMAT);
    let sizes = [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE];
    Some(WireImage { shape, order, channel, sizes: sizes.map(|name| About::Image.get(handle, name)).into() })
}

unsafe fn geometry(handle: Handle) -> Option<Geometry> {
    let WireImage { shape, sizes, .. } = image(handle)?;
    let extent = match shape {
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [sizes[0], sizes[1], sizes[3]],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [sizes[0], sizes[3], 1],
        _ => [sizes[0], sizes[1].max(1), sizes[2].max(1)],
    };
    let pixel_size = About::Image.get(handle, CL_IMAGE_ELEMENT_SIZE);
    Some(Geometry { pixel_size, extent, is_array_of_rows: shape == CL_MEM_OBJECT_IMAGE1D_ARRAY })
}

/// What the model needs to know of a new buffer or image.
pub(super) unsafe fn traits(handle: Handle) -> MemoryTraits {
    /// The flags above these are those of extensions.
    const OWN_FLAGS: u64 = (CL_MEM_KERNEL_READ_AND_WRITE << 1) - 1;
    let MemoryPlace { flags, size, offset, .. } = MemoryPlace::of_object(handle, handle);
    let image = geometry(handle);
    let viewed = About::Memory.get::<Handle>(handle, CL_MEM_ASSOCIATED_MEMOBJECT);
    let viewed = if viewed == 0 && image.is_some() { About::Image.get(handle, CL_IMAGE_BUFFER) } else { viewed };
    MemoryTraits {
        flags,
        size,
        parent: (viewed != 0).then_some((viewed, offset)),
        host_pointer: About::Memory.get(handle, CL_MEM_HOST_PTR),
        image,
        is_foreign: flags & !OWN_FLAGS != 0,
    }
}

unsafe fn read_buffer(queue: Handle, buffer: cl_mem, size: usize, into: *mut c_void) -> i32 {
    next!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, into, 0, null(), null_mut()))
}

/// For an object that the application may have barred the host from reading.
unsafe fn through_copy(
    queue: Handle,
    original: Handle,
    size: usize,
    into: *mut c_void,
    fill: impl FnOnce(cl_mem) -> i32,
) -> i32 {
    let context = About::Memory.get::<Handle>(original, CL_MEM_CONTEXT);
    let copy = next!(clCreateBuffer(context, CL_MEM_READ_WRITE, size, null_mut(), null_mut()));
    let status = fill(copy) | next!(clFinish(queue)) | read_buffer(queue, copy, size, into);
    status | next!(clReleaseMemObject(copy))
}
