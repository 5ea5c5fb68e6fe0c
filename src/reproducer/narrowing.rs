//! Two small searches whose test may itself go wrong. Neither is evidence for a finding, so both believe
//! each result at once.

use crate::model::Result;

/// The first number below `count` of which `holds` is true, or else `count`. It must be true of all later ones.
pub fn first_where(count: usize, mut holds: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let mut open = 0..count;
    while !open.is_empty() {
        let middle = open.start.midpoint(open.end - 1);
        if holds(middle)? {
            open.end = middle;
        } else {
            open.start = middle + 1;
        }
    }
    Ok(open.start)
}

/// A part of the items that is enough, and from which none can be left out. All the items together must be enough.
pub fn needed<T: Clone + PartialEq>(
    items: &[T],
    mut is_enough: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<T>> {
    let mut kept = items.to_vec();
    let mut to_try = vec![items];
    while let Some(part) = to_try.pop() {
        let mut without = kept.clone();
        without.retain(|item| !part.contains(item));
        if !part.is_empty() && is_enough(&without)? {
            kept = without;
        } else if part.len() > 1 {
            let (first, second) = part.split_at(part.len() / 2);
            to_try.extend([first, second]);
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_searches_find_what_was_planted() {
        let items = Vec::from_iter(0..9);
        for first in 0..=9 {
            assert_eq!(first_where(9, |number| Ok(number >= first)).unwrap(), first);
            let planted = Vec::from_iter((first..9).step_by(4));
            let found = needed(&items, |kept| {
                Ok(planted.iter().all(|item| kept.contains(item)))
            });
            assert_eq!(found.unwrap(), planted);
        }
    }
}
