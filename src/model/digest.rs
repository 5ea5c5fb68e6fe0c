//! Content keys, for the build cache and for telling whether stored results still apply.

use std::io::BufWriter;

use serde::Serialize;

fn hash(value: &impl Serialize) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    // Only a path that is not UTF-8 fails to serialise, and those are refused on the way in.
    // The buffer lets the hasher take several blocks at once.
    let _ = serde_json::to_writer(BufWriter::new(&mut hasher), value);
    hasher.finalize()
}

/// Twenty hexadecimal digits.
pub fn digest(value: &impl Serialize) -> String {
    hash(value).to_hex()[..20].to_string()
}

/// A key of 47 bits, which SQLite stores in six bytes. It only tells apart attempts of one test.
pub fn short_key(value: &impl Serialize) -> i64 {
    hash(value).as_bytes()[..6]
        .iter()
        .fold(0, |key, &byte| key << 8 | i64::from(byte))
        >> 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored rows and cached builds are found by these values, so they may change only on purpose.
    #[test]
    fn the_keys_of_a_known_value_are_pinned() {
        let value = ("6.4.3", [1, 2], Some("gfx90a"));
        assert_eq!(
            (digest(&value).as_str(), short_key(&value)),
            ("71808de9164c1d1f4155", 62_398_475_307_814)
        );
    }
}
