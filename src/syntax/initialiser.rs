//! Which part of an object each value in an initialiser sets.

use std::collections::BTreeSet;

use super::facts::Facts;
use super::flaws::{CheckError, Checked, invalid, unsupported};
use super::{Kind, Node, Role, Type};

/// One value, and where it goes. It has yet to be converted to `ty`.
pub(crate) struct Leaf<'a> {
    pub offset: usize,
    /// A scalar, a vector or some of its lanes, a pointer, a record set from an expression, or an array set from a string.
    pub ty: Type,
    pub value: Node<'a>,
}

impl<'a> Node<'a> {
    /// What this initial value stores in an object of type `ty`, in source order. All else is zero.
    pub fn initialiser(&self, ty: &Type) -> Option<Vec<Leaf<'a>>> {
        let facts = &self.program.facts;
        let mut walk = Walk::new(facts, |_, name| facts.symbol_at(name));
        walk.run(*self, ty).ok()?;
        facts.size_of(if let Type::Array(element, _) = ty { element } else { ty })?;
        Some(walk.leaves)
    }
}

/// An object that is being filled.
struct Cursor {
    ty: Type,
    offset: usize,
    /// The element, member or lane that is next.
    next: usize,
}

/// The elements before the last of a range, as in `[2 ... 5] = x`. Each gets a copy of what the last one got.
struct Repeat {
    first_leaf: usize,
    stride: usize,
    count: usize,
    /// How many pairs of braces are open around its item.
    depth: usize,
}

/// Each element of a range takes a leaf.
const MAX_LEAVES: usize = 1 << 20;

pub(super) struct Walk<'a, 'f, F> {
    facts: &'f Facts,
    /// The field of a record that a designator names.
    find_field: F,
    /// From the outermost object in, whether or not each has braces.
    cursors: Vec<Cursor>,
    /// The ranges whose values are still being read.
    repeats: Vec<Repeat>,
    /// Of the leaves.
    offsets: BTreeSet<usize>,
    pub leaves: Vec<Leaf<'a>>,
    /// Each designator of a member, with the record in which it stands.
    pub designators: Vec<(usize, Node<'a>)>,
    /// How many elements the outermost array needs.
    pub length: usize,
}

impl<'a, 'f, F: Fn(usize, Node<'a>) -> Option<usize>> Walk<'a, 'f, F> {
    pub fn new(facts: &'f Facts, find_field: F) -> Self {
        Walk {
            facts,
            find_field,
            cursors: Vec::new(),
            repeats: Vec::new(),
            offsets: BTreeSet::new(),
            leaves: Vec::new(),
            designators: Vec::new(),
            length: 0,
        }
    }

    pub fn run(&mut self, whole: Node<'a>, ty: &Type) -> Result<(), (Node<'a>, CheckError)> {
        if whole.kind() != Kind::List {
            self.set(ty.clone(), 0, whole);
            return Ok(());
        }
        // For each open pair of braces: its next item, and how many cursors there are up to its own.
        let mut braces = vec![self.open(whole, ty.clone(), 0)];
        while let Some((next, depth)) = braces.last_mut() {
            let depth = *depth;
            self.finish_ranges(depth).map_err(|problem| (whole, problem))?;
            let Some(item) = *next else {
                self.cursors.truncate(depth - 1);
                braces.pop();
                continue;
            };
            *next = item.next_sibling();
            let value = self.designate(item, depth).map_err(|problem| (item, problem))?;
            let named = self.cursors.len();
            let destination = self.destination(value, depth).map_err(|problem| (item, problem))?;
            if self.cursors.len() > named && self.repeats.last().is_some_and(|range| range.depth == depth) {
                return Err((item, CheckError::Unsupported("the value for a range needs braces of its own".into())));
            }
            match destination {
                // Braces set all of a part, and so undo what earlier designators have put there.
                Some((ty, offset)) if value.kind() == Kind::List && self.is_set(&ty, offset) => {
                    return Err((
                        item,
                        CheckError::Unsupported("braces that go back over earlier values are not supported".into()),
                    ));
                }
                Some((ty, offset)) if value.kind() == Kind::List => braces.push(self.open(value, ty, offset)),
                Some((ty, offset)) => self.set(ty, offset, value),
                None => {}
            }
        }
        Ok(())
    }

    /// Copies the values of the ranges in the innermost open braces, whose cursor is at `depth`.
    fn finish_ranges(&mut self, depth: usize) -> Checked<()> {
        while let Some(Repeat { first_leaf, stride, count, .. }) = self.repeats.pop_if(|range| range.depth == depth) {
            let last = first_leaf..self.leaves.len();
            if last.len().max(1).saturating_mul(count).saturating_add(last.end) > MAX_LEAVES {
                return unsupported(format!("ranges may set at most {MAX_LEAVES} values"));
            }
            let last: Vec<Leaf> = self.leaves.drain(last).collect();
            for back in (0..=count).rev() {
                let copy = |leaf: &Leaf<'a>| Leaf {
                    offset: leaf.offset - back * stride,
                    ty: leaf.ty.clone(),
                    value: leaf.value,
                };
                self.offsets.extend(last.iter().map(|leaf| leaf.offset - back * stride));
                self.leaves.extend(last.iter().map(copy));
            }
        }
        Ok(())
    }

    /// Whether an earlier value lies in this part, or in one that a range will copy it to.
    fn is_set(&self, ty: &Type, offset: usize) -> bool {
        let copies: usize = self.repeats.iter().map(|range| range.count * range.stride).sum();
        let part = offset.saturating_sub(copies)..offset.saturating_add(self.facts.size_of(ty).unwrap_or(0));
        self.offsets.range(part).next().is_some()
    }

    fn set(&mut self, ty: Type, offset: usize, value: Node<'a>) {
        if let (Type::Array(_, None), &Type::Array(_, Some(length))) = (&ty, self.facts.ty(value)) {
            self.length = self.length.max(length);
        }
        self.offsets.insert(offset);
        self.leaves.push(Leaf { offset, ty, value });
    }

    fn open(&mut self, list: Node<'a>, ty: Type, offset: usize) -> (Option<Node<'a>>, usize) {
        let mut first = list.children().next();
        if let Some(string) = first.take_if(|first| is_string_for(&ty, *first)) {
            self.set(ty.clone(), offset, string);
        }
        self.cursors.push(Cursor { ty, offset, next: 0 });
        (first, self.cursors.len())
    }

    /// Moves to where an item's designators point, and gives its value.
    fn designate(&mut self, item: Node<'a>, depth: usize) -> Checked<Node<'a>> {
        if item.kind() != Kind::Designated {
            return Ok(item);
        }
        self.cursors.truncate(depth);
        let mut designators = item.children().filter(|child| child.role() != Role::Value).enumerate();
        while let Some((count, designator)) = designators.next() {
            if count > 0 {
                self.descend()?;
            }
            match (&self.cursors[self.cursors.len() - 1].ty, designator.role()) {
                (Type::Unknown, _) => return Err(CheckError::Consequence),
                _ if designator.kind() == Kind::Opaque => return Err(CheckError::Consequence),
                (&Type::Record(record), Role::Member) => {
                    self.designators.push((record, designator));
                    let Some(field) = (self.find_field)(record, designator) else {
                        return invalid(format!("there is no member `{}`", designator.text()));
                    };
                    let path: Vec<_> = self.facts.path_of(field).collect();
                    for (count, &(_, position)) in path.iter().rev().enumerate() {
                        if count > 0 {
                            self.descend()?;
                        }
                        self.move_to(position);
                    }
                }
                (&Type::Array(_, length), Role::Size) => self.move_to(self.index(designator, length)?),
                (Type::Array(element, length), Role::Index) => {
                    let (_, end) = designators.next().ok_or(CheckError::Consequence)?;
                    let last = self.index(end, *length)?;
                    let Some(count) = last.checked_sub(self.index(designator, *length)?) else {
                        return invalid("this range is empty");
                    };
                    if item.subtree().any(|node| node.kind() == Kind::Call || node.target().is_some()) {
                        return unsupported("the value for a range may not have a call or an assignment in it");
                    }
                    let stride = self.facts.size_of(element).ok_or(CheckError::Consequence)?;
                    self.repeats.push(Repeat { first_leaf: self.leaves.len(), stride, count, depth });
                    self.move_to(last);
                }
                (ty, _) => return invalid(format!("this designator does not fit `{ty}`")),
            }
        }
        item.child(Role::Value).ok_or(CheckError::Consequence)
    }

    fn index(&self, designator: Node, length: Option<usize>) -> Checked<usize> {
        match self.facts.value(designator) {
            None => unsupported("this index is not known to be a constant"),
            Some(index) if (0..length.unwrap_or(u32::MAX as usize) as i128).contains(&index) => Ok(index as usize),
            Some(index) => invalid(format!("the array has no element {index}")),
        }
    }

    fn move_to(&mut self, position: usize) {
        if let Some(cursor) = self.cursors.last_mut() {
            cursor.next = position;
        }
    }

    fn descend(&mut self) -> Checked<()> {
        let (ty, offset) = self.take(1).ok_or(CheckError::Consequence)?;
        self.cursors.push(Cursor { ty, offset, next: 0 });
        Ok(())
    }

    /// The part that takes the next value, entering and leaving the objects whose braces are left out.
    fn destination(&mut self, value: Node<'a>, depth: usize) -> Checked<Option<(Type, usize)>> {
        let given = self.facts.ty(value);
        let mut has_entered = false;
        loop {
            match self.take(given.number().map_or(1, |number| number.lanes)) {
                None if has_entered => return unsupported("an empty member needs braces of its own"),
                None if self.cursors.len() == depth => return Ok(None),
                None => drop(self.cursors.pop()),
                Some((Type::Unknown, _)) => return Err(CheckError::Consequence),
                Some((ty @ (Type::Array(..) | Type::Record(_)), offset))
                    if value.kind() != Kind::List && !is_string_for(&ty, value) && ty != *given =>
                {
                    if *given == Type::Unknown {
                        return Err(CheckError::Consequence);
                    }
                    self.cursors.push(Cursor { ty, offset, next: 0 });
                    has_entered = true;
                }
                found => return Ok(found),
            }
        }
    }

    /// The next part of the innermost object. Of a vector, it takes as many lanes as the value has.
    fn take(&mut self, lanes: usize) -> Option<(Type, usize)> {
        let is_outermost = self.cursors.len() == 1;
        let cursor = self.cursors.last_mut()?;
        let at = cursor.next;
        let (ty, offset, next) = match &cursor.ty {
            Type::Array(element, length) => {
                // Only the outermost array can grow.
                (at < length.unwrap_or(if is_outermost { usize::MAX } else { 0 })).then_some(())?;
                self.length = self.length.max(if is_outermost { at + 1 } else { 0 });
                (Type::clone(element), at.saturating_mul(self.facts.size_of(element).unwrap_or(0)), at + 1)
            }
            Type::Record(index) => {
                let record = &self.facts.records.get(index)?.record;
                let member = record.members.get(at)?;
                (member.ty.clone(), member.offset, if record.is_union { usize::MAX } else { at + 1 })
            }
            Type::Number(vector) if vector.is_vector() => {
                (at + lanes <= vector.lanes).then_some(())?;
                (Type::Number(vector.with_lanes(lanes)), at * vector.scalar.size(), at + lanes)
            }
            single => (at == 0).then(|| (single.clone(), 0, 1))?,
        };
        cursor.next = next;
        Some((ty, cursor.offset.saturating_add(offset)))
    }
}

pub(super) fn is_string_for(ty: &Type, value: Node) -> bool {
    let is_text = matches!(ty, Type::Array(element, _) if element.scalar().is_some_and(|scalar| scalar.size() == 1));
    is_text && {
        let value = value.without_parentheses();
        value.kind() == Kind::Literal && value.text().starts_with('"')
    }
}
