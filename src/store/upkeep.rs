//! The few changes that stored results allow: withdrawing them, and dropping old logs.

use camino::Utf8Path;
use jiff::Timestamp;

use super::{Filter, Logs, OrDatabase, Store};
use crate::model::Result;

impl Store {
    /// Withdraws the wanted attempts, or restores them. Gives how many that changed.
    pub fn set_withdrawn(&self, filter: &Filter, withdrawn: bool) -> Result<usize> {
        let mut ids = Vec::new();
        self.each(
            &Filter {
                with_withdrawn: true,
                with_mixed: true,
                ..filter.clone()
            },
            Logs::Without,
            |attempt| {
                ids.extend((attempt.is_withdrawn() != withdrawn).then_some(attempt.id));
                Ok(())
            },
        )?;
        let stamp = Timestamp::now().as_millisecond() * if withdrawn { 1 } else { -1 };
        self.write(|writer| {
            let mut update = writer
                .transaction
                .prepare("UPDATE attempts SET withdrawn = ? WHERE id = ?")
                .at(&self.path)?;
            ids.iter()
                .try_for_each(|&id| update.execute([stamp, id]).map(drop))
                .at(&self.path)?;
            Ok(ids.len())
        })
    }

    /// Drops the least recently used logs down to `budget` bytes. Gives how many, and their size.
    pub fn trim_logs(&self, budget: u64) -> Result<(usize, u64)> {
        let delete = "DELETE FROM logs WHERE id IN (
                          SELECT id FROM (
                SELECT id, sum(octet_length(text)) OVER (ORDER BY used DESC, id DESC) AS total FROM logs)
                          WHERE total > ?)
                      RETURNING octet_length(text)";
        let mut statement = self.connection.prepare(delete).at(&self.path)?;
        let sizes = statement.query_map([budget.min(i64::MAX as u64) as i64], |row| {
            row.get::<_, u32>(0)
        });
        let sizes: Vec<u32> = sizes.and_then(Iterator::collect).at(&self.path)?;
        self.connection
            .pragma_query(None, "incremental_vacuum", |_| Ok(()))
            .at(&self.path)?;
        Ok((sizes.len(), sizes.into_iter().map(u64::from).sum()))
    }

    /// What SQLite finds wrong with the file, if anything.
    pub fn damage(&self) -> Result<Option<String>> {
        let verdict: String = self
            .connection
            .query_row("PRAGMA quick_check(1)", [], |row| row.get(0))
            .at(&self.path)?;
        Ok(Some(verdict).filter(|verdict| verdict != "ok"))
    }
}

/// Describes the mount that holds `path`, if its locks do not reach other machines.
/// `mounts` is the text of `/proc/self/mounts`.
pub fn unsafe_mount(path: &Utf8Path, mounts: &str) -> Option<String> {
    let entries = mounts
        .lines()
        .filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, point, kind, options, ..] => Some((point.replace("\\040", " "), kind, options)),
            _ => None,
        });
    let (point, kind, options) = entries
        .filter(|(point, ..)| path.starts_with(point))
        .max_by_key(|(point, ..)| point.len())?;
    let has = |wanted: &[&str]| options.split(',').any(|option| wanted.contains(&option));
    let is_unsafe = match kind {
        "nfs" | "nfs4" => has(&["nolock", "local_lock=all", "local_lock=posix"]),
        "lustre" => !has(&["flock"]),
        "cifs" | "smb3" => has(&["nobrl"]),
        _ => matches!(kind, "fuse.sshfs" | "9p" | "vboxsf" | "dvs"),
    };
    is_unsafe.then(|| format!("{point} ({kind})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_innermost_mount_counts() {
        let mounts = "/dev/a / ext4 rw 0 0\ns:/h /home nfs rw,nolock 0 0\n/dev/b /home/local xfs rw 0 0\n\
                      l /my\\040scratch lustre rw,localflock 0 0\nl /project lustre rw,flock 0 0";
        let check = |path| unsafe_mount(Utf8Path::new(path), mounts);
        assert_eq!(check("/home/me/r.db").as_deref(), Some("/home (nfs)"));
        assert_eq!(
            check("/my scratch/r.db").as_deref(),
            Some("/my scratch (lustre)")
        );
        assert_eq!(
            (
                check("/home/local/r.db"),
                check("/project/r.db"),
                check("/homely/r.db")
            ),
            (None, None, None)
        );
    }
}
