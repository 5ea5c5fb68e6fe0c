//! The text of a bug report, under the headings of the issue template in ROCm's repositories.

use itertools::Itertools;

use super::markdown::{block, code, prose};
use super::{causes, plain_log, story};
use crate::model::{Platform, Step};
use crate::reproducer::Bundle;

/// A longer source is attached, and not quoted.
const MOST_QUOTED_LINES: usize = 80;
const MOST_OUTPUT_LINES: usize = 30;

fn description(bundle: &Bundle) -> String {
    let finding = &bundle.finding;
    let what = story::symptom(finding);
    let mut text = format!(
        "The attached program behaves as expected with ROCm {}, and not with ROCm {}: {}.\n\n",
        bundle.good.release,
        bundle.bad.release,
        prose(&what)
    );
    // The user's own files mean nothing to the reader, who has only the reproducer.
    let is_about_rocm = |link: &causes::Link| {
        let steps = [
            Step::Component,
            Step::Launch,
            Step::File,
            Step::RocmCommit,
            Step::Pass,
        ];
        let has_culprit = |step| {
            finding
                .cause(step)
                .is_some_and(|cause| cause.verdict().blames())
        };
        steps
            .into_iter()
            .any(|step| link.label == step.word() && has_culprit(step))
    };
    for link in causes::chain(finding).into_iter().filter(is_about_rocm) {
        text += &format!("- {}: {}\n", link.label, code(&link.answer));
    }
    if let Some(workaround) = &bundle.workaround {
        text += &format!(
            "- workaround: {} cures the attached program\n",
            code(workaround)
        );
    }
    if let Some(diff) = causes::diff(finding) {
        let lines = diff.lines().take(MOST_QUOTED_LINES).join("\n");
        text += &format!("\n{}", block("diff", &lines));
    }
    if causes::suspects_the_code(finding) {
        text += "\nThis points at undefined behaviour in the program, and so it may be no bug of ROCm's.\n";
    }
    text
}

fn steps(bundle: &Bundle) -> String {
    let mut text = format!(
        "Run `reproduce.sh` under each release, or:\n\n{}",
        block("sh", &bundle.command)
    );
    if bundle.source.lines().count() <= MOST_QUOTED_LINES {
        let language = if bundle.main_file.ends_with(".ll") {
            "llvm"
        } else {
            "cpp"
        };
        text += &format!(
            "{}:\n\n{}",
            code(bundle.main_file),
            block(language, &bundle.source)
        );
    }
    if let Some(ir) = bundle
        .reduced_ir
        .as_ref()
        .filter(|ir| ir.lines().count() <= MOST_QUOTED_LINES)
    {
        text += &format!(
            "The same failure from IR, in `repro.ll`:\n\n{}",
            block("llvm", ir)
        );
    }
    for end in [&bundle.good, &bundle.bad] {
        let output = plain_log(&end.output)
            .lines()
            .take(MOST_OUTPUT_LINES)
            .join("\n");
        text += &format!("With ROCm {}:\n\n{}", end.release, block("text", &output));
    }
    text
}

fn additional_information(bundle: &Bundle) -> String {
    let mut sentences = Vec::new();
    if let [good, bad] = &bundle.code.of_releases[..] {
        let stage = if bundle.code.is_optimised {
            "optimiser"
        } else {
            "front end"
        };
        sentences.push(format!(
            "{} and {} are the IR from each release's {stage}.",
            code(&good.name),
            code(&bad.name)
        ));
    }
    match &bundle.code.around_pass[..] {
        [before, after] => sentences.push(format!(
            "{} and {} have the code on either side of the pass.",
            code(&before.name),
            code(&after.name)
        )),
        [before] => sentences.push(format!(
            "{} is the input of the pass in which the compile fails.",
            code(&before.name)
        )),
        _ => {}
    }
    sentences.push(format!("Found by gpubisect {}.", env!("CARGO_PKG_VERSION")));
    sentences.join(" ")
}

pub fn issue(bundle: &Bundle) -> String {
    let finding = &bundle.finding;
    let arch = finding.arch.as_deref().unwrap_or("unknown");
    let gpu = match finding.platform {
        Some(Platform::Emulator) => {
            format!("{arch}, on the emulator rocjitsu; not confirmed on hardware")
        }
        Some(Platform::Gpu) if bundle.runs_program => arch.to_string(),
        _ => format!("none is needed; compiled for {arch}"),
    };
    let versions = [("Fails", &bundle.bad), ("Works", &bundle.good)].map(|(verb, end)| {
        let provenance = end
            .provenance
            .as_ref()
            .map_or(String::new(), |text| format!(" ({})", prose(text)));
        format!("- {verb}: ROCm {}{provenance}", end.release)
    });
    let component = finding
        .cause(Step::Component)
        .map(|cause| cause.culprits().join(", "))
        .filter(|names| !names.is_empty());
    let sections = [
        ("Problem Description", description(bundle)),
        ("Operating System", prose(&bundle.system)),
        ("CPU", prose(&bundle.processor)),
        ("GPU", gpu),
        ("ROCm Version", versions.join("\n")),
        (
            "ROCm Component",
            prose(component.as_deref().unwrap_or("not known")),
        ),
        ("Steps to Reproduce", steps(bundle)),
        ("Additional Information", additional_information(bundle)),
    ];
    sections
        .iter()
        .map(|(heading, text)| format!("### {heading}\n\n{}\n", text.trim_end()))
        .join("\n")
}
