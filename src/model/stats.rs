//! Statistics that assume nothing about the shape of the noise.

/// The median, or NaN of nothing.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => f64::NAN,
        len => f64::midpoint(sorted[(len - 1) / 2], sorted[len / 2]),
    }
}

/// A standard deviation that outliers do not inflate, from the median absolute deviation.
pub fn spread(values: &[f64]) -> f64 {
    let centre = median(values);
    1.4826
        * median(
            &values
                .iter()
                .map(|value| (value - centre).abs())
                .collect::<Vec<_>>(),
        )
}

/// By how many standard errors `high` ranks above `low` (Mann and Whitney's test).
pub fn rank_excess(low: &[f64], high: &[f64]) -> f64 {
    let (n, m) = (low.len() as f64, high.len() as f64);
    let above = |a: f64| {
        high.iter()
            .map(|&b| f64::from(b.total_cmp(&a) as i8) / 2.0)
            .sum::<f64>()
    };
    let excess: f64 = low.iter().map(|&a| above(a)).sum();
    excess / (n * m * (n + m + 1.0) / 12.0).sqrt().max(1.0)
}
