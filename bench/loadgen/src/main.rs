//! The benchmarks' clients, and a proxy that adds latency.
//!
//! ```text
//! loadgen MODE ADDRESS TARGET CLIENTS SECONDS COUNT INTERVAL_MS EXPECTED < input
//! loadgen delay PORT ADDRESS MICROSECONDS
//! ```
//!
//! It shares a machine with the server that it times, so it does as little as it can: a thread and
//! a connection for each client, and no parsing of JSON. `bench/load.py` builds it with `rustc` alone.

mod delay;
mod http;
mod jobs;
mod run;
mod sign;

use std::io::{self, Error};
use std::time::Duration;

use crate::jobs::{Job, Mode};
use crate::run::Plan;

fn main() -> io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |text: &String| text.parse::<u32>().map_err(Error::other);
    match &arguments[..] {
        [command, port, address, microseconds] if command == "delay" => {
            delay::serve(port, address, Duration::from_micros(number(microseconds)?.into()))
        }
        [mode, address, target, clients, seconds, count, interval, expected] => {
            let input = io::read_to_string(io::stdin())?;
            let job = Job { mode: Mode::named(mode)?, target, input: &input, expected };
            let plan = Plan {
                clients: number(clients)?,
                length: Duration::from_secs(number(seconds)?.into()),
                count: number(count)?,
                interval: Duration::from_millis(number(interval)?.into()),
            };
            println!("{}", run::run(address, &job, &plan).to_json());
            Ok(())
        }
        _ => Err(Error::other("the head of main.rs gives the arguments")),
    }
}
