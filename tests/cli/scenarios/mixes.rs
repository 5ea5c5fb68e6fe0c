//! Plants faults among the members of a set: components, headers or units.
//!
//! A member that comes from the newer release gives the word `new-` and its name.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::Itertools;

use super::truth::Truth;

pub struct Mixes {
    /// Lines of shell that make the test fail.
    pub checks: Vec<String>,
    pub truth: Truth,
}

impl Mixes {
    /// Plants faults among `members`. A fault strikes when the program has the word `GUILTY-MEMBER`
    /// for each of its members, where `guilty` is the first part.
    pub fn plant(rng: &mut Rng, members: &[&str], guilty: &str) -> Self {
        let mut innocent = members.to_vec();
        rng.shuffle(&mut innocent);
        // A shape lists the size of each fault: one member, two that each fail alone, or two that
        // fail only together. The first is listed twice to make it likelier.
        let shapes: [&[usize]; 4] = [&[1], &[1], &[1, 1], &[2]];
        let mut checks = Vec::new();
        let mut truth = Truth::default();
        for &size in rng.choice(shapes).unwrap() {
            let fault: BTreeSet<String> = innocent.drain(..size).map(String::from).collect();
            let mut conditions = fault.iter().map(|member| format!("has {guilty}-{member}"));
            checks.push(format!("{} && fail sum", conditions.join(" && ")));
            truth.live.push(fault);
        }
        if rng.u8(..5) < 2 {
            checks.insert(0, poor_mix(rng, members, &innocent));
        }
        Self { checks, truth }
    }
}

/// A check that fails where two members are not of one release, or where one is ahead of the other.
///
/// It fails just as a fault does only for two innocent members. With a guilty one, every mix would behave
/// as if the other were guilty too, so there would be no truth to tell.
fn poor_mix(rng: &mut Rng, members: &[&str], innocent: &[&str]) -> String {
    let looks_like_a_fault = rng.bool();
    let among = if looks_like_a_fault {
        innocent
    } else {
        members
    };
    let mut pair = rng.choose_multiple(among.iter(), 2);
    rng.shuffle(&mut pair);
    let condition = if rng.bool() {
        format!("differ new-{} new-{}", pair[0], pair[1])
    } else {
        format!("has new-{} && ! has new-{}", pair[0], pair[1])
    };
    if looks_like_a_fault {
        format!("{condition} && fail sum")
    } else {
        format!(
            "{condition} && {{ echo 'app: symbol lookup error: undefined symbol: launch'; exit 127; }}"
        )
    }
}
