//! Which of the shell's variables a night reads by name, and so needs under cron too.

use std::collections::BTreeSet;

use crate::project::Project;
use crate::tree::source::{BUILD_FILES, Named, Scope, commands};

/// The variables of this process that the suite's commands mention, or the scripts that they run.
/// `other_texts` are the commands that are not the suite's, such as a launcher that a flag gives.
pub fn variables_mentioned(project: &Project, other_texts: Vec<String>) -> BTreeSet<String> {
    let suite = &project.suite;
    let mut texts = other_texts;
    texts.push(BUILD_FILES.into());
    texts.extend(suite.build.clone());
    texts.extend(suite.flags.clone());
    texts.extend(suite.tests.iter().flat_map(|test| commands(&test.recipe)));
    let collections = suite.discover.iter().map(|discover| &discover.collection);
    texts.extend(collections.filter_map(|collection| collection.command.clone()));
    texts.extend(suite.all_variables().map(|(_, value)| value));

    let scope = Scope {
        folder: &project.folder,
        to_source: ".".into(),
    };
    let mut named = Named::default();
    for text in BTreeSet::from_iter(texts) {
        named.scan(&scope, &text);
    }
    named.variables
}
