//! One module per command: its arguments, and a `run` that carries it out.

pub mod audit;
pub mod catalog;
pub mod child;
pub mod cost;
pub mod demo;
pub mod deploy;
pub mod dev;
pub mod executions;
pub mod graph;
pub mod jobs;
pub mod machines;
pub mod run;
pub mod serve;
pub mod store;
pub mod test;
pub mod validate;
pub mod worker;
pub mod workers;
