//! What goes into a process, and what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

/// Changes to the environment that a process inherits. `None` removes a variable.
pub type EnvChanges = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    Timeout,
}

impl Ending {
    /// The signal that ended it, also where a shell or a sandbox turned that into 128 + n.
    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Exit(code @ 129..=159) => Some(code - 128),
            _ => None,
        }
    }
}

const HEAD: usize = 16 * 1024;
const TAIL: usize = 48 * 1024;
const MOST_RESCUED: usize = 24;

static TELLING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = "fault by GPU|Fault Error|HSA_STATUS|Sanitizer|Exception by GPU|error:|ERROR:|FAILED:|\
                 Assertion|No space left|hipError|illegal memory";
    Regex::new(words).ok()
});

/// Output of any size, kept as its head, its tail, and a few telling lines from between them.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    head: Vec<u8>,
    rescued: Vec<Vec<u8>>,
    rescued_words: BTreeSet<(Vec<u8>, usize)>,
    dropped: usize,
    tail: Vec<u8>,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend_from_slice(first);
        for piece in rest.chunks(TAIL) {
            self.tail.extend_from_slice(piece);
            if self.tail.len() > 2 * TAIL {
                self.shrink();
            }
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line.as_bytes());
        self.push(b"\n");
    }

    fn shrink(&mut self) {
        let excess = self.tail.len().saturating_sub(TAIL);
        let line_end = self.tail[excess..].iter().take(1024).position(|&byte| byte == b'\n');
        let cut = excess + line_end.map_or(0, |at| at + 1);
        let middle = &self.tail[..cut];
        for found in TELLING.iter().flat_map(|telling| telling.find_iter(middle)) {
            // Two lines for each word, so that a flood of one kind cannot crowd out another.
            let is_new = (0..2).any(|nth| self.rescued_words.insert((found.as_bytes().to_vec(), nth)));
            if is_new && self.rescued.len() < MOST_RESCUED {
                let reach = |bytes: &mut dyn Iterator<Item = &u8>| {
                    bytes.take(400).take_while(|&&b| b != b'\n').count()
                };
                let start = found.start() - reach(&mut middle[..found.start()].iter().rev());
                let end = found.end() + reach(&mut middle[found.end()..].iter());
                self.rescued.push(middle[start..end].to_vec());
            }
        }
        self.dropped += cut;
        self.tail.drain(..cut);
    }

    pub fn finish(mut self) -> String {
        if self.dropped > 0 {
            self.shrink();
            let gap = format!("\n[... {} bytes left out ...]\n", self.dropped);
            self.head.extend(gap.bytes());
            for line in &self.rescued {
                self.head.extend(line.iter().chain(b"\n[...]\n"));
            }
        }
        self.head.append(&mut self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

/// A GPU, as an install's own runtime sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub index: usize,
    /// With features: `gfx90a:sramecc+:xnack-`.
    pub arch: String,
    pub wave_size: u32,
    pub runtime_version: u64,
    pub name: String,
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { index, arch, wave_size, runtime_version, name } = self;
        write!(f, "{index}: {name} ({arch}, wave {wave_size}, runtime {runtime_version})")
    }
}

/// What is built for where there is no GPU to ask.
pub const USUAL_ARCH: &str = "gfx90a";

/// An arch without its features.
pub fn base_arch(arch: &str) -> &str {
    arch.split(':').next().unwrap_or(arch)
}

/// Whether an arch belongs to HIP's NVIDIA platform.
pub fn is_nvidia(arch: &str) -> bool {
    arch.starts_with("sm_")
}

/// What the kernel says of this machine, whichever ROCm is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    /// One for each GPU.
    pub archs: Vec<String>,
    pub driver: Option<String>,
    pub firmware: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_head_its_tail_and_a_buried_fault() {
        let mut capture = Capture::default();
        capture.push_line("first");
        for line in 0..100_000 {
            capture.push_line(if line == 50_000 {
                "Memory access fault by GPU node-1"
            } else {
                "x error: noise"
            });
        }
        capture.push(b"last \xff");
        let log = capture.finish();
        assert!(log.starts_with("first\n") && log.ends_with("last \u{fffd}"));
        assert!(log.contains("\nMemory access fault by GPU node-1\n"));
        assert!(log.len() < 70_000);
    }
}
