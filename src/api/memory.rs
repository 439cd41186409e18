//! Memory objects, and the storage that an object shares with its views.

use std::ops::Range;

use opencl_sys::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR};
use rustc_hash::FxHashMap;

use super::data::Contents;
use super::maps::Mapping;
use super::races::History;
use super::{Bytes, Call, CallId, Digest, Geometry, MemoryTraits, Model, Region, bytes_in, bytes_of};

/// The number of the call that made the object which is no view.
pub(super) type StorageId = u64;
/// The host's own memory, shared virtual memory included. Its bytes are addresses.
pub(crate) const HOST: StorageId = 0;
/// A region of more rows is taken for the whole stretch from its first byte to its last.
const MAX_ROWS: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Memory {
    pub storage: StorageId,
    /// In the storage.
    pub extent: Range<usize>,
    pub is_read_only: bool,
    pub image: Option<Geometry>,
    /// Whether it is not known which bytes of the storage a part of it is.
    pub is_opaque: bool,
}

#[derive(Default)]
pub(super) struct Storage {
    pub made_by: CallId,
    views: usize,
    pub history: History,
    pub contents: Contents,
    pub mappings: Vec<Mapping>,
    /// Its addresses, if it was made with `CL_MEM_USE_HOST_PTR`.
    pub host_range: Option<Range<usize>>,
    /// Such a buffer is often mapped only to get memory that is fast to copy.
    pub is_pinned: bool,
    /// Whether a kernel could have written to it. One that filters may rightly leave all of it unset.
    pub is_output: bool,
    /// A map for reading through which the host has written, until a command sets those bytes again.
    pub spoiled: Option<(CallId, Bytes)>,
}

pub(super) struct HostCopy {
    pub range: Range<usize>,
    pub digest: u64,
    /// As of the last look.
    pub is_changed: bool,
}

pub(super) struct Storages {
    all: FxHashMap<StorageId, Storage>,
    /// The host's memory behind `CL_MEM_USE_HOST_PTR` buffers, where nothing may rightly change it.
    pub host_copies: FxHashMap<StorageId, HostCopy>,
}

impl Default for Storages {
    fn default() -> Storages {
        Storages { all: [(HOST, Storage::default())].into_iter().collect(), host_copies: FxHashMap::default() }
    }
}

impl Storages {
    pub fn get(&self, id: StorageId) -> Option<&Storage> {
        self.all.get(&id)
    }

    pub fn get_mut(&mut self, id: StorageId) -> Option<&mut Storage> {
        self.all.get_mut(&id)
    }

    pub fn drop_view(&mut self, id: StorageId) {
        let Some(storage) = self.all.get_mut(&id) else { return };
        storage.views -= 1;
        if storage.views == 0 {
            self.all.remove(&id);
            self.host_copies.remove(&id);
        }
    }

    /// For when any of them may have been written unseen.
    pub fn assume_set(&mut self) {
        self.all.values_mut().for_each(|storage| storage.contents = Contents::default());
        self.host_copies.clear();
    }

    /// For when an unmap may have been dropped.
    pub fn forget_mappings(&mut self) {
        self.all.values_mut().for_each(|storage| storage.mappings.clear());
    }

    pub fn sharing_host_memory(&self, range: &Range<usize>) -> usize {
        self.all.values().filter(|storage| storage.host_range.as_ref().is_some_and(|own| overlap(own, range))).count()
    }
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn shifted(bytes: impl IntoIterator<Item = Range<usize>>, from: usize, to: usize) -> Bytes {
    bytes_in(bytes.into_iter().map(|range| range.start - from + to..range.end - from + to))
}

pub(super) fn remove(bytes: &mut Bytes, others: &Bytes) {
    if !bytes.is_empty() {
        others.iter().for_each(|range| bytes.remove(range.clone()));
    }
}

/// What a command does to some bytes of one storage.
#[derive(Clone)]
pub(crate) struct Access {
    pub storage: StorageId,
    /// That of the object which the command names.
    pub extent: Range<usize>,
    pub bytes: Bytes,
    pub writes: bool,
    pub is_atomic: bool,
    /// If not, the command may touch any of these bytes, or none.
    pub is_sure: bool,
}

impl Access {
    pub fn maybe(storage: StorageId, extent: Range<usize>, writes: bool) -> Access {
        Access { storage, bytes: bytes_of(extent.clone()), extent, writes, is_atomic: false, is_sure: false }
    }
}

impl Model {
    pub(super) fn new_memory(&mut self, call: &Call, traits: MemoryTraits, digest: Digest) -> Memory {
        let MemoryTraits { flags, size, parent, host_pointer, image, is_foreign } = traits;
        let own = Memory {
            storage: call.id.number,
            extent: 0..size,
            is_read_only: flags & CL_MEM_READ_ONLY != 0,
            image,
            is_opaque: is_foreign,
        };
        if let Some((viewed, offset)) = parent.and_then(|(handle, offset)| Some((self.objects.memory(handle)?, offset)))
        {
            let start = viewed.extent.start + offset;
            // An image of one row has the layout of its buffer.
            let is_opaque = viewed.is_opaque || is_foreign || image.is_some_and(|image| image.extent[1..] != [1, 1]);
            let size = image.map_or(size, |image| image.extent[0] * image.pixel_size);
            let extent = if is_opaque { viewed.extent.clone() } else { start..start + size };
            self.storages.get_mut(viewed.storage).into_iter().for_each(|storage| storage.views += 1);
            return Memory { storage: viewed.storage, extent, is_opaque, ..own };
        }
        let is_set = flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0 || parent.is_some() || is_foreign;
        let storage = Storage {
            made_by: call.id,
            views: 1,
            contents: if is_set { Contents::default() } else { Contents::unset(size) },
            host_range: (flags & CL_MEM_USE_HOST_PTR != 0).then(|| host_pointer..host_pointer.saturating_add(size)),
            is_pinned: flags & CL_MEM_ALLOC_HOST_PTR != 0,
            ..Storage::default()
        };
        self.storages.all.insert(own.storage, storage);
        // An image's rows may lie further apart on the host.
        if image.is_none() && parent.is_none() && call.is_sampled {
            self.note_host_copy(own.storage, digest);
        }
        own
    }

    /// `None` for an object that the model has not seen made.
    pub fn access_to(&self, region: &Region, writes: bool) -> Option<Access> {
        let memory = match region.memory {
            Some(handle) => Some(self.objects.memory(handle)?),
            None => None,
        };
        let (storage, extent) = memory.map_or((HOST, 0..usize::MAX), |memory| (memory.storage, memory.extent.clone()));
        if memory.is_some_and(|memory| memory.is_opaque) {
            return Some(Access::maybe(storage, extent, writes));
        }
        let geometry = match region.pixels_of {
            Some(image) => Some(self.objects.memory(image)?.image?),
            None => None,
        };
        let unit = geometry.map_or(1, |geometry| geometry.pixel_size);
        let [width, height, depth] = region.extent;
        let [row, slice] = match (memory.and_then(|memory| memory.image), region.pitches) {
            (Some(own), _) => [own.extent[0] * unit, own.extent[0] * own.extent[1] * unit],
            (None, [_, slice @ (1..)]) if geometry.is_some_and(|geometry| geometry.is_array_of_rows) => [slice, 0],
            (None, pitches) => pitches,
        };
        let length = width.checked_mul(unit)?;
        let row = if row == 0 { length } else { row };
        let slice = if slice == 0 { row.checked_mul(height)? } else { slice };
        let start_of = |y: usize, z: usize| {
            let steps =
                [(region.origin[0], unit), (region.origin[1], row), (y, row), (region.origin[2], slice), (z, slice)];
            steps.into_iter().try_fold(extent.start.checked_add(region.offset)?, |at, (count, pitch)| {
                at.checked_add(count.checked_mul(pitch)?)
            })
        };
        let whole = start_of(0, 0)?..start_of(height.checked_sub(1)?, depth.checked_sub(1)?)?.checked_add(length)?;
        let rows = height.checked_mul(depth)?;
        let is_solid = Some(whole.len()) == rows.checked_mul(length);
        let bytes = if is_solid || rows > MAX_ROWS {
            bytes_of(whole)
        } else {
            let starts = (0..rows).filter_map(|index| start_of(index % height, index / height));
            bytes_in(starts.map(|start| start..start + length))
        };
        Some(Access { storage, extent, bytes, writes, is_atomic: false, is_sure: is_solid || rows <= MAX_ROWS })
    }
}
