//! An executable semantics of OpenCL C: what a kernel may compute, or why that is undefined.

mod context;
mod library;
mod value;
