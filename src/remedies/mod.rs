//! Rewrites that keep a kernel's meaning, and often make a compiler's bug go away.
//!
//! The contract for a remedy:
//! - Each site keeps the meaning by construction, alone and with any others. It checks all that this rests on.
//! - It changes as few tokens as it can, since they go into the user's own file.
//! - Sites come in the order of the source.

mod always_inline;
mod goto_flag;
mod lane_by_lane;
mod no_unrolling;
mod no_vectorising;
mod noinline;
mod opaque;
mod opaque_condition;
mod opaque_operand;
mod optnone;
mod plain_builtin;
mod site;
#[cfg(test)]
mod testing;
mod volatile;

pub(crate) use site::{Helper, Place, Site, applied};

use crate::syntax::Program;

pub(crate) struct Remedy {
    /// Markdown. It reads as a cure for a whole kernel.
    pub what: &'static str,
    pub sites: fn(&Program) -> Vec<Site>,
    /// A word in the name of the only platform that heeds it.
    platform: &'static str,
    /// It gives up much of the optimiser.
    pub is_last_resort: bool,
    /// It only hides values from the optimiser, and so goes with any other that does.
    pub hides_values: bool,
}

impl PartialEq for Remedy {
    fn eq(&self, other: &Remedy) -> bool {
        self.what == other.what
    }
}

impl Remedy {
    const fn new(what: &'static str, sites: fn(&Program) -> Vec<Site>) -> Remedy {
        Remedy { what, sites, platform: "", is_last_resort: false, hides_values: false }
    }

    /// Those that may help on this platform, the least intrusive first. An outer wrapping comes before an inner one.
    pub fn all_for(platform: &str) -> impl Iterator<Item = &'static Remedy> {
        ALL.iter().filter(move |remedy| platform.contains(remedy.platform))
    }
}

static ALL: [Remedy; 12] = [
    Remedy::new("writing the built-in functions in plain C", plain_builtin::sites),
    Remedy::new("writing the built-in functions as overloads in plain C", plain_builtin::overloaded_sites),
    Remedy::new("calling the built-in functions one lane at a time", lane_by_lane::sites),
    Remedy::new("marking the functions `always_inline`", always_inline::sites),
    Remedy { hides_values: true, ..Remedy::new("making the private variables `volatile`", volatile::sites) },
    Remedy {
        hides_values: true,
        ..Remedy::new("passing the conditions through a `volatile`", opaque_condition::sites)
    },
    Remedy { hides_values: true, ..Remedy::new("passing the operands through a `volatile`", opaque_operand::sites) },
    Remedy::new("`#pragma unroll 1` on the loops", no_unrolling::sites),
    Remedy::new("marking the functions `noinline`", noinline::sites),
    Remedy::new("a flag in place of a `goto`", goto_flag::sites),
    Remedy {
        platform: "Intel",
        is_last_resort: true,
        ..Remedy::new("`intel_vec_len_hint(1)` on the kernel", no_vectorising::sites)
    },
    Remedy { is_last_resort: true, ..Remedy::new("marking the functions `optnone`", optnone::sites) },
];
