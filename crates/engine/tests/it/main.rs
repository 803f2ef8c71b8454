//! The engine through its public interface, with real threads and scripted tasks.
#![allow(clippy::unwrap_used, clippy::panic)]

mod damage;
mod deletion;
mod failures;
mod map_runs;
mod neighbours;
mod nested;
mod recovery;
mod restarts;
mod rig;
mod runs;
mod samples;
