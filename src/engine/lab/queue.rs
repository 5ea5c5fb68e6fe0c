//! Whether jobs go through Slurm, and what its nodes then need.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};

use super::Options;
use crate::engine::{Event, Events, Home};
use crate::exec::{Slurm, Worker, cores, work_on};
use crate::model::{OrUnfit, Result};
use crate::os::files::{content_of, publish};
use crate::rocm;
use crate::suite::{Executor, Site};

/// The queue, if one is asked for and we are not inside it already. Settles the launcher too.
pub fn choose(
    home: &Home,
    site: Site,
    options: &mut Options,
    uid: &str,
    events: Events,
) -> Result<Option<Slurm>> {
    options.launcher = options.launcher.take().or(site.launcher);
    if options.execution.executor.or(site.executor) != Some(Executor::Slurm) {
        return Ok(None);
    }
    if let Ok(job) = env::var("SLURM_JOB_ID") {
        events(Event::Note(format!("inside Slurm job {job}: using its allocation, and submitting nothing")));
        // After salloc, the shell may still be on the login node.
        if env::var_os("SLURMD_NODENAME").is_none() {
            options.launcher.get_or_insert("srun --ntasks=1".into());
        }
        return Ok(None);
    }
    let folder = home.work.join("jobs").join(options.owner.as_deref().unwrap_or(uid));
    Ok(Some(Slurm::new(options.execution.slurm.clone().over(site.slurm), folder, shared_program(home)?)))
}

/// A copy of this program in the work folder, which the nodes can see and no upgrade replaces.
fn shared_program(home: &Home) -> Result<Utf8PathBuf> {
    let own = Utf8Path::new("/proc/self/exe");
    let content = content_of(own).or_unfit("read", own)?;
    let program = home.work.join("programs").join(content).join("gpubisect");
    publish(&program, |draft| fs::copy(own, draft).map(drop).or_unfit("write", &program)).map(|()| program)
}

/// The life of a worker that Slurm started.
pub fn work_as_batch_job(folder: &Utf8Path) -> Result<()> {
    let granted = env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
    work_on(folder, &Worker::new(rocm::machine(), cores().min(granted.unwrap_or(usize::MAX))))
}
