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
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    // For normal noise, this factor turns the one into the other.
    1.4826 * median(&distances)
}

/// By how many standard errors `high` ranks above `low` (Mann and Whitney's test).
pub fn rank_excess(low: &[f64], high: &[f64]) -> f64 {
    // Each pair of values adds a half if it is in the expected order, and takes a half away if it is not.
    let mut excess = 0.0;
    for lower in low {
        for higher in high {
            excess += f64::from(higher.total_cmp(lower) as i8) / 2.0;
        }
    }
    let pairs = (low.len() * high.len()) as f64;
    let variance = pairs * (low.len() + high.len() + 1) as f64 / 12.0;
    excess / variance.sqrt().max(1.0)
}
