//! An output that is one file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use camino::{Utf8Path, Utf8PathBuf};

use super::place::{Seal, draft_for, not_ours, start_of};
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{create_folder, resolved};

/// A kind of output that is one file.
pub struct FileForm {
    /// What it is called in an error, with its article.
    pub noun: &'static str,
    /// Whether a file that begins with this text is of this form.
    pub recognises: fn(&str) -> bool,
    pub seal: Seal,
}

pub struct OutputFile {
    path: Utf8PathBuf,
    form: FileForm,
}

impl OutputFile {
    /// Fails if the output could not be written, or would replace something that is not ours.
    pub fn claim(path: &Utf8Path, form: FileForm) -> Result<Self> {
        let output = Self {
            path: path.to_path_buf(),
            form,
        };
        if !output.is_appended_to()? {
            let target = output.replaceable_target()?;
            draft_for(target.parent().unwrap_or(&target))?;
        }
        Ok(output)
    }

    /// Whether the output is added to what is there, which then loses nothing: a pipe, a terminal, a
    /// file that our own output goes to, or an empty file, which its maker may be holding open.
    fn is_appended_to(&self) -> Result<bool> {
        let about = match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            about => about.map_err(|cause| Error::unreadable(&self.path, cause))?,
        };
        let kind = about.file_type();
        Ok(kind.is_fifo()
            || kind.is_char_device()
            || (kind.is_file() && about.len() == 0)
            || is_same_file(&self.path, "/dev/stdout")
            || is_same_file(&self.path, "/dev/stderr"))
    }

    /// The file that the path leads to, if it is absent or of our form.
    fn replaceable_target(&self) -> Result<Utf8PathBuf> {
        let target = resolved(&self.path)?;
        let is_absent = target.symlink_metadata().is_err();
        let is_of_form = target.is_file() && (self.form.recognises)(&start_of(&target)?);
        if is_absent || (is_of_form && !self.form.seal.is_broken(&target)?) {
            return Ok(target);
        }
        Err(not_ours(&self.path, self.form.noun))
    }

    /// Looks at the place again, since the work may have taken hours, and writes.
    pub fn write(self, text: &str) -> Result<()> {
        let text = &self.form.seal.put_on(text);
        if self.is_appended_to()? {
            return self.append(text).or_unfit("write", &self.path);
        }
        let target = self.replaceable_target()?;
        let folder = target.parent().unwrap_or(&target);
        let draft_folder = draft_for(folder)?;
        let draft = draft_folder.path().join("draft");
        fs::write(&draft, text).or_unfit("write", &self.path)?;
        if let Ok(earlier) = target.metadata() {
            fs::set_permissions(&draft, earlier.permissions()).or_unfit("write", &self.path)?;
        }
        create_folder(folder)?;
        fs::rename(draft, &target).or_unfit("write", &self.path)
    }

    fn append(&self, text: &str) -> io::Result<()> {
        // A second handle on a file that is our own output would be written over by what we print next.
        if is_same_file(&self.path, "/dev/stdout") {
            let mut stdout = io::stdout().lock();
            return stdout.write_all(text.as_bytes()).and(stdout.flush());
        }
        if is_same_file(&self.path, "/dev/stderr") {
            return io::stderr().write_all(text.as_bytes());
        }
        let mut file = File::options().append(true).open(&self.path)?;
        let length = file.metadata()?.len();
        // Half a report is taken back. A pipe cannot be cut short, and that is no further error.
        file.write_all(text.as_bytes())
            .inspect_err(|_| drop(file.set_len(length)))
    }
}

fn is_same_file(path: &Utf8Path, other: &str) -> bool {
    let identity = |about: fs::Metadata| (about.dev(), about.ino());
    let first = path.metadata().map(identity).ok();
    first.is_some() && first == fs::metadata(other).map(identity).ok()
}
