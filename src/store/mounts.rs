//! Finds out whether a database lies where SQLite's locks cannot protect it.

use camino::Utf8Path;

/// One line of `/proc/self/mounts`.
struct Mount<'a> {
    point: String,
    file_system: &'a str,
    options: &'a str,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split(' ').skip(1);
        Some(Self {
            point: fields.next()?.replace("\\040", " "),
            file_system: fields.next()?,
            options: fields.next()?,
        })
    }

    fn has_only_local_locks(&self) -> bool {
        let has_any = |wanted: &[&str]| {
            self.options
                .split(',')
                .any(|option| wanted.contains(&option))
        };
        match self.file_system {
            "nfs" | "nfs4" => has_any(&["nolock", "local_lock=all", "local_lock=posix"]),
            "lustre" => !has_any(&["flock"]),
            "cifs" | "smb3" => has_any(&["nobrl"]),
            other => matches!(other, "fuse.sshfs" | "9p" | "vboxsf" | "dvs"),
        }
    }
}

/// Describes the mount that holds `path`, if its locks do not reach other machines.
/// `mounts` is the text of `/proc/self/mounts`.
pub fn unsafe_mount(path: &Utf8Path, mounts: &str) -> Option<String> {
    let innermost = mounts
        .lines()
        .filter_map(Mount::parse)
        .filter(|mount| path.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.len())?;
    let description = format!("{} ({})", innermost.point, innermost.file_system);
    innermost.has_only_local_locks().then_some(description)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_lists_of_mounts_name_only_a_file_system_that_they_hold() {
        for mounts in
            crate::model::fuzz::mutated("/dev/a / ext4 rw 0 0\ns:/h /home nfs rw,nolock 0 0\n")
        {
            let found = unsafe_mount(Utf8Path::new("/home/r.db"), &mounts);
            assert!(
                found.is_none_or(|mount| mount.ends_with("(nfs)") || mount.ends_with("(nfs4)")),
                "{mounts}"
            );
        }
    }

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
