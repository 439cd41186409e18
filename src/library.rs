//! The root of the layer's library, which `build.rs` builds. The executable's own root is `main.rs`.
//!
//! Each of the two uses only a part of what they share. The tests' build has both, and so finds what is unused.
#![allow(dead_code, unused_imports)]

mod api;
mod frames;
mod trace;

mod capture {
    mod call_log;
    mod layer;
    mod tape;
    mod wire;
}
