//! Asks a framework which cases a build has. The answer is cached like any step.

use std::fs;

use super::build::{Sort, Work, mishap};
use super::stand::Role;
use super::{Lab, Stand};
use crate::engine::cache::{Step, Tree};
use crate::exec::Launch;
use crate::formats::frameworks;
use crate::model::{Action, EVERYWHERE, Error, Outcome, Test, digest};
use crate::suite::Discover;

impl Lab<'_> {
    fn listing_key(discover: &Discover) -> String {
        digest(&(&discover.collection, &discover.template.recipe.env))
    }

    pub(super) fn listing_work<'s>(
        &self,
        stand: &'s Stand,
        tree: &Tree,
        discover: &Discover,
    ) -> Option<Work<'s>> {
        let key = Self::listing_key(discover);
        if self.step(&tree.record(&key)).is_some() || self.readiness(tree, None).outcome != Outcome::Built {
            return None;
        }
        let shell = frameworks::list_command(&discover.collection);
        let launch = Launch {
            script: format!("exec >\"$1\"; shift\n{}", shell.script),
            arguments: [vec![tree.output(&key).to_string()], shell.arguments].concat(),
            ..self.launch_in(stand, Role::Host, Some(&discover.template), tree)
        };
        let label = discover.collection.to_string();
        Some(Work {
            stand,
            tree: tree.clone(),
            record: tree.record(&key),
            label,
            launch,
            sort: Sort::Listing,
        })
    }

    /// The cases that a framework has in a tree, or why they are not known.
    pub(super) fn listed(&self, tree: &Tree, discover: &Discover) -> std::result::Result<Vec<Test>, Step> {
        let key = Self::listing_key(discover);
        let step = self.step(&tree.record(&key)).unwrap_or_else(|| self.readiness(tree, None));
        if step.outcome != Outcome::Built {
            return Err(step);
        }
        let text = fs::read(tree.output(&key)).map_err(|error| error.to_string());
        let cases = text.and_then(|text| {
            frameworks::read_listing(discover.collection.framework, &String::from_utf8_lossy(&text))
        });
        let unlisted = |why| mishap(&Error::unfit(format!("{}: {why}", discover.collection)));
        let test = |listed: frameworks::Listed| {
            let mut test = self.project.suite.discovered(discover, &listed.case);
            test.recipe.action = listed.command.map_or(test.recipe.action, Action::Unframed);
            test.tags.extend(listed.tags);
            test.disabled.extend(listed.disabled.then(|| EVERYWHERE.to_string()));
            test
        };
        Ok(cases.map_err(unlisted)?.into_iter().map(test).collect())
    }
}
