//! The objects of a launch, and the blocks of memory that work-items share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::access::AccessTarget;
use super::overlay::Overlay;
use super::{Halt, Machine, Result};
use crate::interpreter::checks::clock::Fence;
use crate::interpreter::checks::races::Races;
use crate::interpreter::code::{ObjectId, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::library;
use crate::interpreter::outputs::{OutputMemory, Outputs, Stores, Touched};
use crate::interpreter::pointer::{MAX_OBJECT_BYTES, Pointer};
use crate::interpreter::state::UNSET;
use crate::interpreter::storage::Storage;
use crate::interpreter::value::{Site, Slot, extend};
use crate::launch::{AccessFlag, Arg, Image};
use crate::syntax::{Node, Scalar, Space, Type};

/// The `block` of an object in private memory.
pub(super) const PRIVATE: u32 = u32::MAX;
/// What OpenCL promises of a buffer: the size of a `long16`.
const BUFFER_ALIGNMENT: u32 = 128;
/// For all the work-items of a group together, and again for the history of accesses.
pub(super) const MAX_STATE_BYTES: usize = 2 << 30;

/// What an access needs to know of an object.
#[derive(Clone, Copy)]
pub(super) struct PlacedObject {
    pub block: u32,
    pub start: u32,
    pub size: u32,
    pub alignment: u32,
    pub space: Space,
    pub site: Site,
}

impl PlacedObject {
    /// Whether `size` bytes at `offset` are in bounds and aligned. `alignment` is as in `AccessFlag`.
    #[inline(always)]
    pub fn admits(&self, pointer: Pointer, offset: i64, size: usize, alignment: u8) -> bool {
        (offset >= pointer.bounds().start)
            & (offset <= pointer.bounds().end.min(self.size.into()) - size as i64)
            & ((pointer.offset() as u32 | self.alignment) & ((1 << alignment) - 1) == 0)
    }
}

pub(super) struct Block<'a> {
    /// Only a draft borrows it.
    pub storage: Cow<'a, Storage<'a>>,
    /// In a draft, which parts of the buffer `storage` holds.
    pub overlay: Option<Overlay<'a>>,
    pub races: Races,
    pub object: ObjectId,
    pub access: AccessFlag,
    pub is_tracked: bool,
    pub usage: BlockUse,
    pub stores: Stores,
    pub image: Option<&'a Image>,
}

/// What a kernel does with a block. Its first groups usually show all of this.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct BlockUse {
    pub was_read: bool,
    /// The order of atomics may have done more to its values than to permute them.
    pub is_entangled: bool,
    /// The arguments through which an image was read and written.
    pub image_uses: [Option<u32>; 2],
    /// Of the first sampler that it was read with.
    pub is_normalised: Option<bool>,
}

#[derive(Default)]
pub(super) struct Memory<'a> {
    pub objects: Vec<PlacedObject>,
    pub blocks: Vec<Block<'a>>,
    /// The struct that was last written at a place in a buffer, where structs may be punned.
    pub records: BTreeMap<(ObjectId, usize), u32>,
    /// The object of each argument that has one.
    pub(super) arguments: Vec<Option<ObjectId>>,
}

pub(super) fn too_large(what: &str, bytes: usize) -> Finding {
    Finding::new(FindingKind::TooLarge, format!("{what} would pass the interpreter's limit of {} MB", bytes >> 20))
}

impl<'a> Memory<'a> {
    fn add(
        &mut self,
        placed: PlacedObject,
        storage: Storage<'a>,
        access: AccessFlag,
        image: Option<&'a Image>,
    ) -> ObjectId {
        let object = self.objects.len() as ObjectId;
        let fence = match placed.space {
            Space::Local => Fence::Local,
            _ => image.map_or(Fence::Global, |_| Fence::Image),
        };
        self.objects.push(PlacedObject { block: self.blocks.len() as u32, ..placed });
        self.blocks.push(Block {
            storage: Cow::Owned(storage),
            overlay: None,
            races: Races::new(placed.size as usize, fence),
            object,
            access,
            is_tracked: fence == Fence::Local,
            usage: BlockUse::default(),
            stores: Stores::default(),
            image,
        });
        object
    }

    /// `entries` is how many accesses and releases are kept one by one.
    pub fn check_growth(&self, entries: usize) -> Result<()> {
        match (entries + self.records.len()).saturating_mul(32) > MAX_STATE_BYTES {
            true => Err(too_large("the history of accesses", MAX_STATE_BYTES).into()),
            false => Ok(()),
        }
    }
}

impl<'a> Machine<'a> {
    /// Lays out the program's objects and the arguments. `is_tracked` says which blocks record reads from the start.
    pub(super) fn set_up(&mut self, is_tracked: &dyn Fn(u32) -> bool) -> Result<()> {
        for object in &self.code.objects {
            let start = object.start;
            let size = object.size;
            let alignment = object.alignment;
            let placed =
                PlacedObject { block: PRIVATE, start, size, alignment, space: object.space, site: object.site };
            if object.space == Space::Private {
                self.memory.objects.push(placed);
            } else {
                self.memory.add(placed, Storage::zeroed(size as usize), AccessFlag::ReadWrite, None);
            }
        }
        let parameters = self.plan.program.function(&self.plan.call.kernel).map(Node::parameters).unwrap_or_default();
        for (index, (&parameter, &register)) in parameters.iter().zip(&self.code.arguments).enumerate() {
            let object = self.bind(index, parameter, register)?;
            self.memory.arguments.push(object);
        }
        for (index, block) in (0..).zip(&mut self.memory.blocks) {
            let is_constant = self.memory.objects[block.object as usize].space == Space::Constant;
            let is_host_s = self.plan.unset.is_some() && block.access == AccessFlag::ReadOnly;
            block.is_tracked |= is_tracked(index) && (!is_constant || is_host_s);
        }
        Ok(())
    }

    fn bind(&mut self, index: usize, parameter: Node, register: Reg) -> Result<Option<ObjectId>> {
        let site = Site(parameter.declared().next().map_or(parameter, |declared| declared.name).id() as u32);
        let misfit =
            || Finding::new(FindingKind::Invalid, format!("argument {index} does not fit this parameter")).at(site);
        let is_constant = matches!(parameter.ty(), Type::Pointer(_, pointee) if pointee.space == Space::Constant);
        let placed = |size: usize, space| match size <= MAX_OBJECT_BYTES {
            true => {
                Ok(PlacedObject { block: 0, start: 0, size: size as u32, alignment: BUFFER_ALIGNMENT, space, site })
            }
            false => Err(Box::<Halt>::from(too_large("this argument", MAX_OBJECT_BYTES).at(site))),
        };
        let registers = &mut self.registers[register as usize..];
        let object = match (self.plan.call.args.get(index).ok_or_else(misfit)?, parameter.ty()) {
            (Arg::Null, Type::Pointer(..)) => return Ok(None),
            (Arg::Sampler(sampler), Type::Opaque(_)) => {
                registers[0] = Slot::exact(library::sampler_bits(sampler).into());
                return Ok(None);
            }
            (Arg::Value(data), Type::Record(_)) => self.memory.add(
                placed(data.bytes.len(), Space::Constant)?,
                Storage::new(Cow::Borrowed(&data.bytes)),
                AccessFlag::ReadOnly,
                None,
            ),
            (Arg::Value(data), ty) => {
                let number = ty.number().filter(|number| number.size() == data.bytes.len()).ok_or_else(misfit)?;
                let bytes = Storage::new(Cow::Borrowed(&data.bytes));
                let size = number.scalar.size();
                (0..number.lanes).for_each(|lane| {
                    registers[lane] = Slot::exact(extend(number.scalar, bytes.bits(lane * size, size)))
                });
                return Ok(None);
            }
            (&Arg::Local(size), Type::Pointer(..)) => {
                self.memory.add(placed(size, Space::Local)?, Storage::zeroed(size), AccessFlag::ReadWrite, None)
            }
            (Arg::Memory(memory), Type::Pointer(..) | Type::Opaque(_)) => {
                let placed =
                    placed(memory.data.bytes.len(), if is_constant { Space::Constant } else { Space::Global })?;
                let mut storage = Storage::new(Cow::Borrowed(&memory.data.bytes));
                let unset =
                    self.plan.unset.and_then(|unset| unset.get(index)).into_iter().flat_map(|unset| unset.iter());
                unset.for_each(|range| storage.states[range.clone()].fill(UNSET));
                self.memory.add(placed, storage, memory.access, memory.image.as_ref())
            }
            (&Arg::SameAs(owner), Type::Pointer(..) | Type::Opaque(_)) => {
                self.memory.arguments.get(owner).copied().flatten().ok_or_else(misfit)?
            }
            _ => return Err(misfit().into()),
        };
        let PlacedObject { block, size, .. } = self.memory.objects[object as usize];
        if is_constant {
            self.memory.blocks[block as usize].access = AccessFlag::ReadOnly;
        }
        match parameter.ty() {
            Type::Opaque(_) => registers[0] = Slot::exact((index as u64) << 32 | u64::from(object)),
            _ => registers[..2].copy_from_slice(&Pointer::to(object, 0, size).slots()),
        }
        Ok(Some(object))
    }

    /// Each group starts with local memory unset.
    pub(super) fn clear_local_memory(&mut self) -> Result<()> {
        let mut bytes = 0;
        for block in self
            .memory
            .blocks
            .iter_mut()
            .filter(|block| self.memory.objects[block.object as usize].space == Space::Local)
        {
            match self.code.objects.get(block.object as usize) {
                Some(object) => block.storage.to_mut().states.copy_from_slice(&object.states),
                None => block.storage.to_mut().states.fill(UNSET),
            }
            bytes += block.storage.states.len() as u64;
        }
        self.charge(bytes / 64 + self.memory.blocks.len() as u64)
    }

    #[inline(always)]
    pub(super) fn storage(&self, block: u32) -> &Storage<'a> {
        if block == PRIVATE { &self.item.private } else { &self.memory.blocks[block as usize].storage }
    }

    #[inline(always)]
    pub(super) fn storage_mut(&mut self, block: u32) -> &mut Storage<'a> {
        if block == PRIVATE { &mut self.item.private } else { self.memory.blocks[block as usize].storage.to_mut() }
    }

    /// The place of a target in its object.
    pub(super) fn offset_of(&self, target: AccessTarget) -> usize {
        match self.memory.blocks.get(target.block as usize) {
            Some(block) => block.offset_at(target.at),
            None => target.at - self.memory.objects[target.object as usize].start as usize,
        }
    }

    /// The target that was given by its place in a buffer, by its place in storage.
    #[inline(always)]
    pub(super) fn in_storage(&mut self, target: AccessTarget) -> Result<AccessTarget> {
        let Some(block) = self.memory.blocks.get_mut(target.block as usize) else { return Ok(target) };
        let at = block.place(target.range()).ok_or_else(|| Box::new(Halt::NotInDraft))?;
        Ok(AccessTarget { at, ..target })
    }

    /// How messages call an object.
    pub(super) fn name_of(&self, object: ObjectId) -> String {
        match self.code.objects.get(object as usize) {
            Some(object) => object.name.clone(),
            None => {
                format!("`{}`", self.plan.program.node(self.memory.objects[object as usize].site.0 as usize).text())
            }
        }
    }

    pub(super) fn outputs(&mut self) -> Outputs {
        let mut output = |(arg, object): (&Arg, &Option<ObjectId>)| {
            let input = &arg.memory()?.data;
            let placed = self.memory.objects[(*object)? as usize];
            let block = &mut self.memory.blocks[placed.block as usize];
            let written = matches!(block.storage.bytes, Cow::Owned(_))
                .then(|| std::mem::take(block.storage.to_mut()).into_owned());
            let stores = std::mem::take(&mut block.stores);
            Some(OutputMemory {
                input: input.clone(),
                written,
                stores,
                site: placed.site,
                is_permuted: !block.usage.is_entangled,
                has_atomics: block.races.has_atomics(),
                touched: self.plan.unset.map(|_| Touched {
                    is_read: block.usage.was_read,
                    all: block.races.touched(false),
                    written: block.races.touched(true),
                }),
            })
        };
        let memories = self.plan.call.args.iter().zip(&self.memory.arguments).map(&mut output).collect();
        Outputs { memories, printed: std::mem::take(&mut self.printed), printing_taint: Default::default() }
    }
}

/// The text of a value, for a message.
pub(super) fn show(slot: Slot, scalar: Scalar) -> String {
    crate::launch::Value::from_bits(scalar, slot.bits).show(scalar)
}
