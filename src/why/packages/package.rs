//! The stage that finds the smallest set of packages which carries a change between two environments.

use super::groups::Groups;
use super::mixing::mixed;
use crate::bisect::Prober;
use crate::model::text::some_of;
use crate::model::{Cause, Configuration, Details, Found, PackageMix, PinnedSides, Step};
use crate::why::asking::unlike_subject;
use crate::why::sets::{Set, search_set};
use crate::why::stop::{Staged, Stop};
use crate::why::subject::Subject;

/// A note describes at most so many packages.
const MOST_DESCRIBED: usize = 12;

pub fn describe_differences(sides: &PinnedSides) -> String {
    let names = sides.differing();
    some_of(
        names.iter().map(|name| sides.describe(name)),
        MOST_DESCRIBED,
    )
}

pub fn search_packages(prober: &mut Prober, subject: &Subject, groups: &Groups) -> Staged<Cause> {
    let configuration =
        |moved: &[String]| mixed(subject, PackageMix::Pinned(groups.pins_with(moved)));
    search_groups(prober, subject, groups, &configuration)
}

/// Finds the groups that carry the change. `configuration` is given the leads of the groups that are as they are
/// after the change.
pub fn search_groups(
    prober: &mut Prober,
    subject: &Subject,
    groups: &Groups,
    configuration: &dyn Fn(&[String]) -> Configuration,
) -> Staged<Cause> {
    let leads = groups.leads();
    if leads.is_empty() {
        return Err(Stop::Impossible("both sides have the same packages".into()));
    }
    let set = Set {
        step: Step::Package,
        members: &leads,
        likely: 0,
        configuration,
    };
    let mut cause = search_set(prober, subject, &set)?;
    if let Found::Culprits { names, .. } = &mut cause.found {
        let sides = groups.without(names);
        let packages = groups.packages_of(names);
        cause.notes.push(describe_differences(&sides));
        if packages.len() > names.len() {
            let leads = some_of(&*names, MOST_DESCRIBED);
            cause.notes.push(format!(
                "the others are pinned or needed by {leads}, and were not moved by themselves"
            ));
        }
        *names = packages;
        cause.details = Details::Package { sides: Some(sides) };
    }
    Ok(cause)
}

/// Two environments that differ in one guilty group alone, and between which the test changes.
pub fn sides_of_group(
    prober: &mut Prober,
    subject: &Subject,
    groups: &Groups,
    lead: &str,
    guilty: &[String],
) -> Staged<PinnedSides> {
    let taken_back = groups.without(&[lead.to_string()]);
    let [before, after] = [&taken_back.before, &taken_back.after]
        .map(|pins| mixed(subject, PackageMix::Pinned(pins.clone())));
    if guilty.len() == 1 || unlike_subject(prober, subject, before, after)?.is_none() {
        return Ok(taken_back);
    }
    // Another guilty group brings the change about by itself, so it must be out of the way.
    let mut others = guilty.to_vec();
    others.retain(|other| other != lead);
    Ok(PinnedSides {
        before: groups.without(guilty).before,
        after: groups.without(&others).before,
    })
}
