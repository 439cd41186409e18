//! Objects that are known for as long as the application holds them.
//!
//! A driver uses a released object's handle again, maybe in a call that the layer does not see. The driver's own count
//! of references includes its internal ones, so the layer keeps a count of its own.

use std::collections::BTreeMap;

use super::Handle;

pub(super) struct Counted<T>(BTreeMap<Handle, Held<T>>);

struct Held<T> {
    references: usize,
    value: T,
}

impl<T> Counted<T> {
    pub const fn new() -> Counted<T> {
        Counted(BTreeMap::new())
    }

    /// A null handle is that of a call that failed.
    pub fn add(&mut self, handle: Handle, value: T) {
        if handle != 0 {
            self.0.insert(handle, Held { references: 1, value });
        }
    }

    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.0.get(&handle).map(|held| &held.value)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.0.get_mut(&handle).map(|held| &mut held.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        self.0.iter().map(|(handle, held)| (*handle, &held.value))
    }

    pub fn has_one_reference(&self, handle: Handle) -> bool {
        self.0.get(&handle).is_some_and(|held| held.references == 1)
    }

    pub fn retain(&mut self, handle: Handle) {
        if let Some(held) = self.0.get_mut(&handle) {
            held.references += 1;
        }
    }

    /// Gives the value, if that was the last reference.
    pub fn release(&mut self, handle: Handle) -> Option<T> {
        let held = self.0.get_mut(&handle)?;
        held.references -= 1;
        if held.references > 0 {
            return None;
        }
        self.0.remove(&handle).map(|held| held.value)
    }
}

#[test]
fn an_object_is_forgotten_with_its_last_reference() {
    let mut objects = Counted::new();
    objects.add(0, "failed");
    objects.add(8, "made");
    objects.retain(8);
    assert_eq!(objects.release(8), None);
    assert_eq!(objects.get(8), Some(&"made"));
    assert_eq!(objects.release(8), Some("made"));
    objects.retain(8);
    assert_eq!(objects.iter().count(), 0);
}
