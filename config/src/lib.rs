//! Scheelite's configuration file and its validation.

mod model;

pub use model::*;
