//! The unknown failure rates on either side of the culprit, integrated out over a grid.

use std::sync::LazyLock;

use super::evidence::Tally;

const RATES: [f64; 16] = [
    0.0, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1.0,
];
const LAST: usize = RATES.len() - 1;

/// A weight for each rate of the grid.
pub type Rates = [f64; RATES.len()];

/// Prior weight of a good side that never fails.
const NEVER_FAILS: f64 = 0.62;
/// Prior weight of a bad side that always fails.
const ALWAYS_FAILS: f64 = 0.45;
/// Prior weight of there being no change at all.
pub const NO_CHANGE: f64 = 0.1;

/// The numbers of runs that the planner looks ahead.
pub const BATCHES: [usize; 4] = [1, 4, 16, 64];

/// Jeffreys' prior over the rates strictly between 0 and 1, scaled to `total`.
fn flaky_prior(total: f64) -> Rates {
    let edge = |at: usize| f64::midpoint(RATES[at], RATES[at + 1]).sqrt().asin();
    let span = edge(LAST - 1) - edge(0);
    std::array::from_fn(|at| match at {
        0 | LAST => 0.0,
        _ => total * (edge(at) - edge(at - 1)) / span,
    })
}

/// Each pair of rates that makes a change, as the positions of the good and of the bad rate in
/// [`RATES`], and its prior weight. A change at least triples the odds of failing.
static PAIRS: LazyLock<Vec<(usize, usize, f64)>> = LazyLock::new(|| {
    let mut good = flaky_prior(1.0 - NEVER_FAILS);
    good[0] = NEVER_FAILS;
    let mut bad = flaky_prior(1.0 - ALWAYS_FAILS);
    bad[LAST] = ALWAYS_FAILS;
    let mut pairs = Vec::new();
    for (low, &p) in RATES.iter().enumerate() {
        for (high, &q) in RATES.iter().enumerate().skip(low + 1) {
            if q * (1.0 - p) >= 3.0 * p * (1.0 - q) {
                pairs.push((low, high, good[low] * bad[high]));
            }
        }
    }
    let total: f64 = pairs.iter().map(|pair| pair.2).sum();
    pairs.iter_mut().for_each(|pair| pair.2 /= total);
    pairs
});

/// The prior of the one rate at which all nodes fail if there is no change.
static CONSTANT: LazyLock<Rates> = LazyLock::new(|| {
    let mut prior = flaky_prior(0.5);
    prior[LAST] = 0.5;
    prior
});

/// For each rate, the logarithms of the chance of a failure and of a pass. Both are kept finite.
static LOGS: LazyLock<[(f64, f64); RATES.len()]> =
    LazyLock::new(|| RATES.map(|rate| (rate.ln().max(-1e6), (1.0 - rate).ln().max(-1e6))));

/// For each rate, the distribution of failures in each of [`BATCHES`], one after another.
static BINOMIALS: LazyLock<[Vec<f64>; RATES.len()]> = LazyLock::new(|| {
    RATES.map(|rate| {
        let mut table = Vec::new();
        for runs in BATCHES {
            let mut choose = 1.0;
            for failures in 0..=runs {
                let passes = runs - failures;
                table.push(choose * rate.powi(failures as i32) * (1.0 - rate).powi(passes as i32));
                choose *= passes as f64 / (failures + 1) as f64;
            }
        }
        table
    })
});

/// The likelihood of a tally at each rate, as a logarithmic scale and the scaled values.
fn likelihood(tally: Tally) -> (f64, Rates) {
    let failures = f64::from(tally.failures);
    let passes = f64::from(tally.passes);
    let logs = LOGS.map(|(fail, pass)| failures * fail + passes * pass);
    let scale = logs.into_iter().fold(f64::MIN, f64::max);
    (scale, logs.map(|log| (log - scale).exp()))
}

/// What one hypothesis makes of the evidence.
pub struct Fit {
    pub log_likelihood: f64,
    /// The posterior of the good side's rate.
    pub good: Rates,
    /// The posterior of the bad side's rate.
    pub bad: Rates,
}

impl Fit {
    pub fn change(good: Tally, bad: Tally) -> Self {
        let (low_scale, lows) = likelihood(good);
        let (high_scale, highs) = likelihood(bad);
        let mut good = Rates::default();
        let mut bad = Rates::default();
        for &(low, high, prior) in PAIRS.iter() {
            let weight = prior * lows[low] * highs[high];
            good[low] += weight;
            bad[high] += weight;
        }
        Self::scaled(low_scale + high_scale, good, bad)
    }

    pub fn no_change(all: Tally) -> Self {
        let (scale, values) = likelihood(all);
        let rates = std::array::from_fn(|at| values[at] * CONSTANT[at]);
        Self::scaled(scale, rates, rates)
    }

    fn scaled(scale: f64, good: Rates, bad: Rates) -> Self {
        let total = good.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let normal = |rates: Rates| rates.map(|weight| weight / total);
        Self {
            log_likelihood: scale + total.ln(),
            good: normal(good),
            bad: normal(bad),
        }
    }
}

/// The distribution of the failure count in each of [`BATCHES`], laid end to end.
#[derive(Clone)]
pub struct Forecast(Vec<f64>);

impl Forecast {
    pub fn empty() -> Self {
        Self(vec![0.0; BINOMIALS[0].len()])
    }

    pub fn of(rates: &Rates) -> Self {
        let mut forecast = Self::empty();
        for (&weight, binomial) in rates.iter().zip(BINOMIALS.iter()) {
            if weight > 1e-9 {
                forecast
                    .0
                    .iter_mut()
                    .zip(binomial)
                    .for_each(|(sum, p)| *sum += weight * p);
            }
        }
        forecast
    }

    pub fn add(&mut self, weight: f64, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(sum, p)| *sum += weight * p);
    }

    pub fn entropies(&self) -> [f64; BATCHES.len()] {
        let mut start = 0;
        BATCHES.map(|runs| {
            let counts = &self.0[start..=start + runs];
            start += runs + 1;
            counts
                .iter()
                .filter(|&&p| p > 1e-14)
                .map(|p| -p * p.log2())
                .sum()
        })
    }
}
