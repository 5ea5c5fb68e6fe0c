//! Plants faults in a history: some are live at its tip, and some were mended on the way.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::history::{History, Layout};
use super::truth::Truth;

#[derive(Clone, Copy, PartialEq)]
enum Mend {
    /// The faulty line is rewritten.
    InItsLine,
    /// The faulty line is put back as it was.
    Revert,
    /// Another file works around it.
    Elsewhere,
    /// Another file is changed to match, so that each of the two changes fails without the other.
    Counterpart,
}

const MENDS: [Mend; 4] = [
    Mend::InItsLine,
    Mend::Revert,
    Mend::Elsewhere,
    Mend::Counterpart,
];

struct Mended {
    how: Mend,
    broken_at: usize,
    mended_at: usize,
    back_at: Option<usize>,
}

pub struct Faults {
    /// Lines of shell that make the test fail, skip or run nothing, by the words that a commit has.
    pub checks: Vec<String>,
    /// Whether there is one break, which is live, and every commit can be tested.
    pub is_plain: bool,
    /// For each live fault, the commits whose changes it needs.
    live: Vec<BTreeSet<usize>>,
    /// The commits at which a fault began, mended or not.
    breaks: BTreeSet<usize>,
    mends: Vec<Mended>,
    /// The innocent commits that fail once a live cause is taken back.
    dependents: Vec<usize>,
    /// Whether each fault has a message of its own.
    has_own_messages: bool,
}

impl Faults {
    pub fn plant(history: &mut History, rng: &mut Rng) -> Self {
        let mut faults = Self {
            checks: Vec::new(),
            is_plain: true,
            live: Vec::new(),
            breaks: BTreeSet::new(),
            mends: Vec::new(),
            dependents: Vec::new(),
            has_own_messages: rng.u8(..4) == 0,
        };
        let count = rng.choice([1, 1, 1, 2, 2, 3]).unwrap();
        for number in 0..count {
            let must_be_live = number + 1 == count && faults.live.is_empty();
            faults.plant_one(history, rng, &format!("bug{number}"), must_be_live);
        }
        faults.is_plain &= count == 1;
        for (slot, action) in [
            ("filter", "echo 'No tests were found!!!'; exit"),
            ("skip", "echo HIP_SKIP_THIS_TEST; exit"),
        ] {
            if rng.u8(..10) == 0 {
                faults.plant_untestable_stretch(history, rng, slot, action);
            }
        }
        faults
    }

    fn plant_one(&mut self, history: &mut History, rng: &mut Rng, bug: &str, must_be_live: bool) {
        let original = rng.bool().then_some("fine");
        let broken_at = rng.usize(1..=history.tip());
        history.edit(0, bug, original);
        history.edit(broken_at, bug, Some(bug));
        self.breaks.insert(broken_at);

        let mended_at = history.any_after(broken_at, rng);
        let back_at = mended_at.and_then(|mended_at| history.any_after(mended_at, rng));
        let is_mended = if must_be_live {
            back_at.is_some() && rng.u8(..4) == 0
        } else {
            rng.u8(..3) != 0
        };
        let condition = match mended_at {
            Some(mended_at) if is_mended => {
                let comes_back = must_be_live || rng.u8(..4) == 0;
                let episode = Episode {
                    bug,
                    original,
                    broken_at,
                    mended_at,
                    back_at: if comes_back { back_at } else { None },
                };
                self.mend(history, rng, &episode)
            }
            _ => self.leave_live(history, rng, bug, broken_at),
        };
        let message = if self.has_own_messages {
            // The messages differ in a word, because signatures leave out numbers.
            ["sum", "norm", "flux"][self.checks.len() % 3]
        } else {
            "sum"
        };
        self.checks.push(format!("{condition} && fail {message}"));
    }

    /// Gives the condition under which the fault strikes.
    fn leave_live(
        &mut self,
        history: &mut History,
        rng: &mut Rng,
        bug: &str,
        broken_at: usize,
    ) -> String {
        let mut needed = BTreeSet::from([broken_at]);
        let mut condition = format!("has {bug}");
        match (rng.u8(..8), history.any_after(broken_at, rng)) {
            // It strikes only together with another commit's change, perhaps from another branch.
            (0, _) => {
                let partner = format!("partner-{bug}");
                let partner_at = rng.usize(1..=history.tip());
                history.edit(partner_at, &partner, Some(&partner));
                needed.insert(partner_at);
                needed.extend(history.meetings(broken_at, partner_at));
                condition += &format!(" && has {partner}");
                self.is_plain = false;
            }
            // An innocent later commit uses something that came with the break, and fails without it.
            (1, Some(used_at)) => {
                let helper = format!("helper-{bug}");
                let user = format!("user-{bug}");
                history.edit(broken_at, &helper, Some(&helper));
                history.edit(used_at, &user, Some(&user));
                self.dependents.push(used_at);
                let check = format!("has {user} && ! has {helper} && fail import");
                self.checks.insert(0, check);
                self.is_plain = false;
            }
            _ => {}
        }
        self.live.push(needed);
        condition
    }

    /// Gives the condition under which the fault strikes.
    fn mend(&mut self, history: &mut History, rng: &mut Rng, episode: &Episode) -> String {
        self.is_plain = false;
        let bug = episode.bug;
        let cure = format!("cure-{bug}");
        let mend = rng.choice(MENDS).unwrap();
        self.mends.push(Mended {
            how: mend,
            broken_at: episode.broken_at,
            mended_at: episode.mended_at,
            back_at: episode.back_at,
        });
        match mend {
            Mend::InItsLine => history.edit(episode.mended_at, bug, Some("mended")),
            Mend::Revert => history.edit(episode.mended_at, bug, episode.original),
            Mend::Elsewhere | Mend::Counterpart => {
                history.edit(episode.mended_at, &cure, Some(&cure))
            }
        }
        if let Some(back_at) = episode.back_at {
            self.breaks.insert(back_at);
            if matches!(mend, Mend::InItsLine | Mend::Revert) {
                history.edit(back_at, bug, Some(bug));
                self.live.push(BTreeSet::from([back_at]));
            } else {
                // The first commit's faulty line is still there, and strikes again.
                history.edit(back_at, &cure, None);
                self.live.push(BTreeSet::from([episode.broken_at, back_at]));
            }
        }
        match mend {
            Mend::Counterpart => format!("differ {bug} {cure}"),
            _ => format!("has {bug} && ! has {cure}"),
        }
    }

    /// Makes a few commits exit 0 without testing anything. The ends are not among them.
    fn plant_untestable_stretch(
        &mut self,
        history: &mut History,
        rng: &mut Rng,
        slot: &str,
        action: &str,
    ) {
        let from = rng.usize(1..history.tip());
        let ends = (0..3).filter_map(|_| history.any_after(from, rng));
        let to = ends.min().unwrap();
        history.edit(from, slot, Some(slot));
        history.edit(to, slot, None);
        self.checks
            .insert(0, format!("has {slot} && {{ {action}; }}"));
        self.is_plain = false;
    }

    /// Counts the merge that brought a commit to the first parents as that commit, for a stage that does
    /// not enter merges.
    pub fn count_merges_too(&mut self, history: &History) {
        for commits in self.live.iter_mut().chain([&mut self.breaks]) {
            let merges: Vec<usize> = commits
                .iter()
                .map(|&commit| history.merged_at(commit))
                .collect();
            commits.extend(merges);
        }
        for dependent in &mut self.dependents {
            *dependent = history.merged_at(*dependent);
        }
        for mend in &mut self.mends {
            mend.broken_at = history.merged_at(mend.broken_at);
            mend.mended_at = history.merged_at(mend.mended_at);
        }
    }

    /// The commits that must be taken back with the live causes before the test passes. Taking back a mend brings
    /// its break back, and taking back a break leaves its counterpart to fail alone. Either may lead to more.
    fn as_good_as_live(&self, history: &History) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        // Each pass but the last adds to the break or the counterpart of at least one mend.
        for _ in 0..2 * self.mends.len() {
            let live = self.live.iter().flatten().chain(&self.dependents);
            let taken_back: BTreeSet<usize> = live.chain(&found).copied().collect();
            for mend in &self.mends {
                let merges = history.merges_of(mend.mended_at);
                let mut bringers = merges.iter().chain([&mend.mended_at]);
                if bringers.any(|commit| taken_back.contains(commit)) {
                    found.insert(mend.broken_at);
                }
                let fails_alike_alone = mend.how == Mend::Counterpart && !self.has_own_messages;
                if fails_alike_alone && taken_back.contains(&mend.broken_at) {
                    found.insert(mend.mended_at);
                }
            }
        }
        found
    }

    pub fn truth(&self, history: &History, ids: &[String]) -> Truth {
        let ids_of =
            |commits: &BTreeSet<usize>| commits.iter().map(|&commit| ids[commit].clone()).collect();
        let mut undone_with = BTreeMap::<String, BTreeSet<String>>::new();
        for &cause in self.live.iter().flatten() {
            let merges = history.merges_of(cause).into_iter().collect();
            undone_with.insert(ids[cause].clone(), ids_of(&merges));
        }
        for mend in &self.mends {
            if let (Mend::InItsLine | Mend::Revert, Some(back_at)) = (mend.how, mend.back_at) {
                let others = undone_with.entry(ids[back_at].clone()).or_default();
                others.insert(ids[mend.broken_at].clone());
            }
        }
        let merges = self
            .live
            .iter()
            .flatten()
            .flat_map(|&commit| history.merges_of(commit));
        Truth {
            as_good_as_live: ids_of(&self.as_good_as_live(history)),
            undone_with,
            merges: ids_of(&merges.collect()),
            live: self.live.iter().map(ids_of).collect(),
            mended_in_shared_line: match history.layout {
                Layout::OneLine => ids_of(&self.breaks),
                Layout::OwnFiles | Layout::Counter => BTreeSet::new(),
            },
        }
    }
}

/// The commits at which one fault came, went, and perhaps came back.
struct Episode<'e> {
    bug: &'e str,
    /// What its slot held before.
    original: Option<&'e str>,
    broken_at: usize,
    mended_at: usize,
    back_at: Option<usize>,
}
