//! SHA-256, by which package indexes and Git LFS know a file.

use std::io::{self, Read};

use sha2::{Digest, Sha256};

/// The hash of all that is left in `input`, in lower-case hexadecimal.
pub fn sha256(mut input: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = input.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    let hash = hasher.finalize();
    Ok(hash.iter().map(|byte| format!("{byte:02x}")).collect())
}
