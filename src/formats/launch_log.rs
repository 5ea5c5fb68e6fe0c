//! The HIP runtime's own log, as far as it tells of kernels.
//!
//! The runtime names a kernel just before it sends it to the GPU. Where launches are serialised, the call that
//! launched it returns only once it has ended, and the runtime logs that too:
//!
//! ```text
//! :3:rocvirtual.cpp :2897: 1139634321 us: [pid:32290 tid:0x7ffbd31fdc00] ShaderName : _Z4spinPii
//! :3:hip_module.cpp :679 : 1140191948 us: [pid:32290 tid:0x7ffbd31fdc00] hipLaunchKernel: Returned hipSuccess :
//! ```

use std::collections::BTreeMap;

use crate::model::{Launched, Launches, Unfinished};

/// A run's launches are kept for at most so many kernels.
pub const MOST_KERNELS: usize = 1000;
/// At most so many launches are kept as unfinished.
const MOST_UNFINISHED: usize = 64;

struct Line<'l> {
    /// Counted from a moment that is the same for all lines of a process.
    micros: u64,
    thread: &'l str,
    message: &'l str,
}

impl<'l> Line<'l> {
    fn parse(text: &'l str) -> Option<Self> {
        let (head, rest) = text.split_once(" us: ")?;
        let (thread, message) = rest.split_once("] ")?;
        Some(Self {
            micros: head.rsplit(' ').next()?.parse().ok()?,
            thread,
            message: message.trim(),
        })
    }

    /// The number that follows a key in the description of a dispatch.
    fn number_after(&self, key: &str) -> Option<u64> {
        let (_, rest) = self.message.split_once(key)?;
        rest.split(',').next()?.parse().ok()
    }
}

struct Running {
    kernel: String,
    began: u64,
}

/// Reads the logs of one run's processes, one after the other.
#[derive(Default)]
pub struct LaunchTally {
    launches: Launches,
    /// By thread, in the process that is being read.
    running: BTreeMap<String, Running>,
    /// Whether a launch of that process has failed. Those after it then fail too, through no fault of theirs.
    has_failed: bool,
    latest_micros: u64,
}

impl LaunchTally {
    pub fn read(&mut self, text: &str) {
        let Some(line) = Line::parse(text) else {
            return;
        };
        self.latest_micros = self.latest_micros.max(line.micros);
        if self.has_failed {
            return;
        }
        if let Some(kernel) = line.message.strip_prefix("ShaderName : ") {
            // One call may launch several kernels, and each is waited for.
            self.end_launch(&line);
            self.begin_launch(&line, kernel);
        } else if line.message.contains(": Returned hipError") {
            if let Some(running) = self.running.remove(line.thread) {
                self.keep_unfinished(running, line.micros);
                self.has_failed = true;
            }
        } else if line.message.contains(": Returned ") {
            self.end_launch(&line);
        } else if let Some(scratch) = line.number_after("private_seg_size=")
            && let Some(running) = self.running.get(line.thread)
            && let Some(launched) = self.launches.kernels.get_mut(&running.kernel)
        {
            launched.add(&Launched {
                scratch: Some(scratch),
                lds: line.number_after("group_seg_size="),
                ..Launched::default()
            });
        }
    }

    fn begin_launch(&mut self, line: &Line, kernel: &str) {
        let kernels = &mut self.launches.kernels;
        if kernels.len() < MOST_KERNELS || kernels.contains_key(kernel) {
            kernels.entry(kernel.into()).or_default().count += 1;
        } else {
            self.launches.has_more = true;
        }
        let running = Running {
            kernel: kernel.into(),
            began: line.micros,
        };
        self.running.insert(line.thread.into(), running);
    }

    fn end_launch(&mut self, line: &Line) {
        if let Some(running) = self.running.remove(line.thread)
            && let Some(launched) = self.launches.kernels.get_mut(&running.kernel)
        {
            let micros = line.micros.saturating_sub(running.began);
            launched.add(&Launched {
                micros,
                longest_micros: micros,
                ..Launched::default()
            });
        }
    }

    fn keep_unfinished(&mut self, running: Running, now: u64) {
        if self.launches.unfinished.len() < MOST_UNFINISHED {
            self.launches.unfinished.push(Unfinished {
                kernel: running.kernel,
                micros: now.saturating_sub(running.began),
            });
        }
    }

    /// Ends the log of one process, which lived for `silent_micros` after its last line.
    pub fn end_process(&mut self, silent_micros: u64) {
        let now = self.latest_micros.saturating_add(silent_micros);
        for running in std::mem::take(&mut self.running).into_values() {
            self.keep_unfinished(running, now);
        }
        self.has_failed = false;
        self.latest_micros = 0;
    }

    pub fn finish(self) -> Launches {
        self.launches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str) -> Launches {
        let mut tally = LaunchTally::default();
        log.lines().for_each(|line| tally.read(line));
        tally.end_process(1000);
        tally.finish()
    }

    #[test]
    fn the_lines_of_every_release_are_read() {
        // These are the forms of 5.2, of 5.7, and of 6.4 and 7.2.
        for thread in [
            "77   : [tid:0x7f]",
            "[pid:77    tid:0x7f]",
            "[pid:77 tid: 0x7f]",
        ] {
            let launches = read(&format!(
                ":3:rocvirtual.cpp  :2897: 0000000100 us: {thread} ShaderName : void fill<int>(int (*) [2])\n\
                 :4:                :0   : 0000000105 us: {thread} HWq=0x10, grid=[64, 1, 1], private_seg_size=16, group_seg_size=512, kernel_obj=0x4d\n\
                 :3:hip_module.cpp  :679 : 0000000350 us: {thread} hipLaunchKernel: Returned hipSuccess : : duration: 9 us\n\
                 :3:hip_error.cpp   :36  : 0000000900 us: {thread} hipGetLastError: Returned hipErrorNotReady : \n\
                 :3:rocvirtual.cpp  :2897: 0000001000 us: {thread} ShaderName : _Z4spinPii\n"
            ));
            let fill = Launched {
                count: 1,
                micros: 250,
                longest_micros: 250,
                scratch: Some(16),
                lds: Some(512),
            };
            assert_eq!(launches.kernels["void fill<int>(int (*) [2])"], fill);
            let spin = Unfinished {
                kernel: "_Z4spinPii".into(),
                micros: 1000,
            };
            assert_eq!(launches.unfinished, [spin]);
        }
    }

    #[test]
    fn only_its_own_thread_ends_a_launch_and_only_the_first_error_counts() {
        let launches = read(
            ": 1 us: [tid:a] ShaderName : wild\n\
             : 2 us: [tid:b] hipMalloc: Returned hipSuccess\n\
             : 5 us: [tid:a] hipLaunchKernel: Returned hipErrorIllegalAddress\n\
             : 6 us: [tid:a] ShaderName : innocent\n\
             : 7 us: [tid:a] hipLaunchKernel: Returned hipErrorIllegalAddress\n",
        );
        let wild = Unfinished {
            kernel: "wild".into(),
            micros: 4,
        };
        assert_eq!(launches.unfinished, [wild]);
    }

    #[test]
    fn a_million_launches_of_ever_new_kernels_take_bounded_room() {
        let mut tally = LaunchTally::default();
        for launch in 0..1_000_000 {
            tally.read(&format!(
                ": {launch} us: [a] ShaderName : k{}",
                launch / 100
            ));
        }
        tally.end_process(0);
        let launches = tally.finish();
        assert!(launches.has_more);
        assert_eq!(launches.kernels.len(), MOST_KERNELS);
        assert_eq!(launches.kernels["k7"].count, 100);
        assert_eq!(launches.unfinished[0].kernel, "k9999");
        assert!(serde_json::to_string(&launches).unwrap().len() < 100_000);
    }
}
