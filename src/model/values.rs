//! Values that a flag and a key of the suite both take, and so must read in the same way.

/// Reads a GPU's arch, in either case.
pub fn arch(text: &str) -> Result<String, String> {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_:+-".contains(c));
    if is_plain {
        Ok(text.to_lowercase())
    } else {
        Err("give an arch such as gfx90a, gfx90a:xnack+ or sm_90".into())
    }
}

/// Reads a count, which is at least one.
pub fn positive(text: &str) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|number| (1..=1_000_000).contains(number))
        .ok_or("give a whole number from 1 to 1000000".into())
}
