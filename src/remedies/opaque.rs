//! Passing a value through a `volatile`, so that the optimiser knows nothing of it.

use std::collections::HashMap;

use super::{Helper, Site};
use crate::syntax::{Kind, Node};

/// The helper for each type. Finding a free name takes a pass over the source.
#[derive(Default)]
pub(super) struct Wrappers(HashMap<String, Helper>);

impl Wrappers {
    /// `ty` must hold the value of `expression` unchanged.
    pub fn wrap(&mut self, site: Site, expression: Node, ty: String) -> Site {
        let helper = self.0.entry(ty).or_insert_with_key(|ty| {
            let name = expression.program().unused_name(&format!("opaque_{ty}"));
            Helper::new(ty, name, &[(ty.clone(), "value")], &format!("volatile {ty} hidden = value;\nreturn hidden;"))
        });
        let [open, close] = if expression.kind() == Kind::Comma { ["((", "))"] } else { ["(", ")"] };
        site.before(expression, format!("{}{open}", helper.name)).after(expression, close).needing(helper.clone())
    }
}
