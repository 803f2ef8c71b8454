//! Runs real nodes on one store under faults drawn from a seed, and checks the promises.
//!
//! Each seed makes a few machines and runs them twice: once in peace, and once with crashes, failed
//! and ambiguous commits, pauses past a lease, late or repeated signals, damaged records, stops,
//! redrives under either definition, updates and a deletion. Both runs must give the same outputs, and an execution that
//! nobody stopped must take the same transitions. `DANDORI_SEEDS=FROM..TO` picks other seeds.

mod actors;
mod database;
mod machines;
mod meddling;
mod mending;
mod outcomes;
mod process;
mod races;
mod world;

use world::Simulation;

fn simulate(url: Option<&str>, default_seeds: &str) {
    let seeds = std::env::var("DANDORI_SEEDS").unwrap_or_else(|_| default_seeds.to_owned());
    let (from, to) = seeds.split_once("..").expect("DANDORI_SEEDS is FROM..TO");
    let mut faults = 0;
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        println!("seed {seed}");
        let (expected, _) = Simulation::new(seed, None, 1, false).run();
        let nodes = if seed % 2 == 0 { 1 } else { 3 };
        let (outcomes, injected) = Simulation::new(seed, url, nodes, true).run();
        for (arn, outcome) in &outcomes {
            outcome.assert_as(&expected[arn], arn);
        }
        assert_eq!(outcomes.len(), expected.len());
        faults += injected;
    }
    assert!(faults > 0);
}

#[test]
fn faults_change_no_outcome() {
    simulate(None, "36..52");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn faults_change_no_outcome_on_postgres() {
    let url =
        std::env::var("DANDORI_TEST_DATABASE").expect("DANDORI_TEST_DATABASE names a database");
    simulate(Some(&url), "100..104");
}
