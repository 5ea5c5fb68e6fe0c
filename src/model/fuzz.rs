//! Damaged copies of a text, for the tests of parsers. They are seeded, and `FUZZ_ROUNDS` says how many.

pub fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap())
}

/// In each, a few places have a piece of the text itself, a wide letter or a random byte.
pub fn mutated_bytes(text: &(impl AsRef<[u8]> + ?Sized)) -> impl Iterator<Item = Vec<u8>> {
    let text = text.as_ref();
    let mut rng = fastrand::Rng::with_seed(5);
    (0..rounds()).map(move |_| {
        let mut bytes = text.to_vec();
        for _ in 0..rng.usize(1..6) {
            let from = rng.usize(..text.len());
            let own_piece = &text[from..text.len().min(from + rng.usize(..60))];
            let piece = [own_piece, "π9|\n".as_bytes(), &[rng.u8(..)]][rng.usize(..3)].to_vec();
            // A short text may have shrunk to nothing.
            let at = rng.usize(..bytes.len().max(1));
            bytes.splice(at..bytes.len().min(at + rng.usize(..4)), piece);
        }
        bytes
    })
}

pub fn mutated(text: &str) -> impl Iterator<Item = String> {
    mutated_bytes(text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
