//! Sorts the packages that differ between two environments into groups that can move by themselves.
//!
//! Packages of which one pins another are a group, which is known by its *lead*. A package that is on one
//! side only, because a group needs it there, is that group's *follower*: it comes and goes with the group.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::{PinnedSides, Pins};
use crate::packages::Distributions;

struct Group {
    lead: String,
    members: BTreeSet<String>,
    /// The followers of both sides. Another group may have some of them too.
    followers: BTreeSet<String>,
}

pub struct Groups {
    sides: PinnedSides,
    groups: Vec<Group>,
}

/// For each package, others that it has a bond with.
type Bonds = BTreeMap<String, BTreeSet<String>>;

/// The packages to which some bonds lead from those of `start`, with those themselves.
fn reached(start: BTreeSet<String>, bonds: &Bonds) -> BTreeSet<String> {
    let mut waiting = Vec::from_iter(start.clone());
    let mut all = start;
    while let Some(name) = waiting.pop() {
        let others = bonds.get(&name).into_iter().flatten();
        waiting.extend(
            others
                .filter(|other| all.insert(other.to_string()))
                .cloned(),
        );
    }
    all
}

impl Groups {
    pub fn new(sides: &PinnedSides, before: &Distributions, after: &Distributions) -> Self {
        let differing = BTreeSet::from_iter(sides.differing());
        let is_on_both =
            |name: &String| sides.before.contains_key(name) && sides.after.contains_key(name);
        // These lead from a package to those on both sides that it pins, and to those on one side that it needs.
        let mut pins = Bonds::new();
        let mut needs = Bonds::new();
        for side in [before, after] {
            for (name, package) in side.iter().filter(|(name, _)| differing.contains(*name)) {
                for wanted in &package.requirements {
                    if !differing.contains(&wanted.name) {
                        continue;
                    }
                    let Some(other) = side.get(&wanted.name) else {
                        continue;
                    };
                    let is_pinned = wanted.ties_to(&other.version);
                    let bonds = match is_on_both(&wanted.name) {
                        true if is_pinned => &mut pins,
                        false if is_pinned || !wanted.is_optional() => &mut needs,
                        _ => continue,
                    };
                    let others = bonds.entry(name.clone()).or_default();
                    others.insert(wanted.name.clone());
                }
            }
        }
        // A pin ties two packages together, whichever of them states it.
        let mut ties = Bonds::new();
        for (name, other) in pairs(&pins) {
            ties.entry(name.clone()).or_default().insert(other.clone());
            ties.entry(other.clone()).or_default().insert(name.clone());
        }

        // A package that no other pins or needs comes first, so that it leads.
        let is_wanted = |name: &&String| {
            let mut bonds = pairs(&pins).chain(pairs(&needs));
            bonds.any(|(one, other)| other == *name && one != other)
        };
        let mut groups = Vec::<Group>::new();
        for lead in differing.iter().sorted_by_key(is_wanted) {
            let has_it =
                |group: &Group| group.members.contains(lead) || group.followers.contains(lead);
            if groups.iter().any(has_it) {
                continue;
            }
            let members = reached(BTreeSet::from([lead.clone()]), &ties);
            groups.push(Group {
                lead: lead.clone(),
                followers: &reached(members.clone(), &needs) - &members,
                members,
            });
        }
        // A follower may have been met before the group that needs it.
        let followers = groups.iter().flat_map(|group| group.followers.clone());
        let followers: BTreeSet<String> = followers.collect();
        groups.retain(|group| group.members.len() > 1 || !followers.contains(&group.lead));
        Self {
            sides: sides.clone(),
            groups,
        }
    }

    pub fn leads(&self) -> Vec<String> {
        self.groups.iter().map(|group| group.lead.clone()).collect()
    }

    pub fn leads_among(&self, names: &[String]) -> Vec<String> {
        let mut leads = self.leads();
        leads.retain(|lead| names.contains(lead));
        leads
    }

    /// The packages in which the newer side differs from what it is with these groups taken back, the leads first.
    pub fn packages_of(&self, leads: &[String]) -> Vec<String> {
        let others = self.without(leads).differing().into_iter();
        leads.iter().cloned().chain(others).unique().collect()
    }

    /// The newer side with some groups taken back, and the newer side itself.
    pub fn without(&self, leads: &[String]) -> PinnedSides {
        let mut moved = self.leads();
        moved.retain(|lead| !leads.contains(lead));
        PinnedSides {
            before: self.pins_with(&moved),
            after: self.sides.after.clone(),
        }
    }

    /// The environment in which just these groups are as they are after the change.
    pub fn pins_with(&self, moved: &[String]) -> Pins {
        let PinnedSides { before, after } = &self.sides;
        let mut pins = before.clone();
        pins.retain(|name, pin| after.get(name) == Some(pin));
        for group in &self.groups {
            let side = if moved.contains(&group.lead) {
                after
            } else {
                before
            };
            for name in group.members.iter().chain(&group.followers) {
                pins.extend(side.get(name).map(|pin| (name.clone(), pin.clone())));
            }
        }
        pins
    }
}

fn pairs(bonds: &Bonds) -> impl Iterator<Item = (&String, &String)> {
    let lists = bonds.iter();
    lists.flat_map(|(name, others)| others.iter().map(move |other| (name, other)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packages::{Distribution, Requirement};

    /// Each line has a package, its version, and its requirements.
    fn side(text: &str) -> (Pins, Distributions) {
        let mut side = (Pins::new(), Distributions::new());
        for line in text.split(", ") {
            let words = line.split(' ').collect_vec();
            let package = Distribution {
                version: words[1].into(),
                requirements: words[2..]
                    .iter()
                    .flat_map(|word| Requirement::parse(word))
                    .collect(),
                links: Vec::new(),
                info: Default::default(),
            };
            side.0.insert(words[0].into(), words[1].into());
            side.1.insert(words[0].into(), package);
        }
        side
    }

    #[test]
    fn pins_tie_packages_and_a_need_of_one_side_follows() {
        let before = side("torch 1 blas==1 old-jit numpy>=1, blas 1, old-jit 1, numpy 1, same 1");
        let after = side(
            "torch 2 blas==2 jit numpy>=1 pytest;extra=='a', blas 2, jit 1 deep, deep 1, numpy 2, same 1, pytest 1",
        );
        let sides = PinnedSides {
            before: before.0,
            after: after.0,
        };
        let groups = Groups::new(&sides, &before.1, &after.1);
        assert_eq!(groups.leads(), ["numpy", "pytest", "torch"]);
        assert_eq!(
            groups.packages_of(&["torch".into()]),
            ["torch", "blas", "deep", "jit", "old-jit"]
        );
        assert_eq!(groups.pins_with(&[]), sides.before);
        assert_eq!(groups.pins_with(&groups.leads()), sides.after);
    }
}
