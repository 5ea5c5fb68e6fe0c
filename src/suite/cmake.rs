//! The key `cmake`, which stands in place of `build`.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::List;
use crate::model::text::{pattern, shell_line};

/// These come first, so that a suite's own options win.
const FOR_THE_ARCH: [&str; 3] = ["CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS"];

const PRESET_FILES: [&str; 2] = ["CMakePresets.json", "CMakeUserPresets.json"];
/// The user's own build folder may be a link to scratch space, which the checkout then has too.
const OWN_FOLDER: &str = r#"[ ! -L "$folder" ] || rm "$folder"
case $(realpath -m "$folder")/ in "$(realpath "$GPUBISECT_SOURCE")"/*) ;;
*) echo "a link leads $folder out of the checkout; give cmake another folder"; exit 127 ;;
esac"#;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawCmake {
    source: Option<String>,
    folder: Option<String>,
    preset: Option<String>,
    options: List<String>,
    targets: List<String>,
}

/// How a project is built with CMake.
#[derive(Clone, Debug, Serialize)]
pub struct Cmake {
    /// The folder of the top `CMakeLists.txt`, from the suite's.
    source: String,
    /// The build folder, from the suite's.
    pub folder: String,
    preset: Option<String>,
    options: Vec<String>,
    /// These are built whichever tests are wanted.
    pub targets: Vec<String>,
}

impl TryFrom<RawCmake> for Cmake {
    type Error = String;

    fn try_from(raw: RawCmake) -> Result<Self, String> {
        let folder = raw.folder.unwrap_or("build".into());
        let folder = folder.trim_end_matches('/').to_string();
        let source = raw.source.unwrap_or(".".into());
        if source.starts_with(['/', '~', '$']) {
            return Err(format!(
                "the `source` {source} would be the same for every commit; give its path from the suite's folder"
            ));
        }
        if folder.is_empty()
            || folder.starts_with(['/', '~', '$'])
            || folder.split('/').any(|part| part == "..")
        {
            return Err(format!(
                "`{folder}` is no folder inside the checkout, so every commit would share it; name one such as `build`"
            ));
        }
        let two_options = pattern(r"^-D[\w:]+=\S* +-D");
        let mut options = raw.options.0.iter();
        if let Some(joined) = options.find(|option| two_options.is_match(option)) {
            return Err(format!(
                "`{joined}` is several options in one; make each an item of the list `options`"
            ));
        }
        let unfit = pattern(r"^(?:-[SB]|--preset)|Multi-Config");
        if let Some(option) = raw.options.0.iter().find(|option| unfit.is_match(option)) {
            return Err(format!(
                "`{option}` cannot be among the `options`; use the keys `source`, `folder` and `preset`, and a generator with one configuration"
            ));
        }
        Ok(Self {
            source,
            folder,
            preset: raw.preset,
            options: raw.options.0,
            targets: raw.targets.0,
        })
    }
}

impl Cmake {
    /// Shell text that configures, and has CMake's file API describe the result.
    pub fn configure_command(&self) -> String {
        let queries = shell_line([format!("{}/.cmake/api/v1/query", self.folder)]);
        let mut words = vec![shell_line(["-S", &self.source, "-B", &self.folder])];
        let presets = self.preset.iter();
        words.extend(presets.map(|preset| shell_line(["--preset", preset])));
        words.extend(FOR_THE_ARCH.map(|name| format!("${{arch:+-D{name}=\"$arch\"}}")));
        words.extend(self.options.iter().map(|option| with_variables(option)));
        // A file that a command names is in every checkout, even if git does not have it.
        let presets = shell_line(PRESET_FILES.map(|name| format!("{}/{name}", self.source)));
        let folder = shell_line([&self.folder]);
        format!(
            "folder={folder}\n{OWN_FOLDER}\n: {presets}\n\
             mkdir -p {queries} && touch {queries}/codemodel-v2 && touch {queries}/cmakeFiles-v1 || exit\n\
             case $GPUBISECT_ARCH in gfx*) arch=$GPUBISECT_ARCH ;; *) arch= ;; esac\n\
             cmake --no-warn-unused-cli {}",
            words.join(" ")
        )
    }
}

/// One word of shell in which `$NAME` and `${NAME}` are variables, `$$` is a dollar, and all else is text.
fn with_variables(option: &str) -> String {
    let pieces = pattern(r"\$\$|\$\w+|\$\{\w+\}|\$|[^$]+");
    let quoted = |piece: &str| match piece {
        "$$" | "$" => "'$'".to_string(),
        variable if variable.starts_with('$') => format!("\"{variable}\""),
        text => shell_line([text]),
    };
    let pieces = pieces.find_iter(option);
    pieces.map(|piece| quoted(piece.as_str())).join("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_is_more_than_text_in_an_option() {
        let word = with_variables("-DA=$HOME/$$ORIGIN $(id) `id`;\"${HOME}");
        let words = shlex::split(&word).unwrap();
        assert_eq!(words, ["-DA=$HOME/$ORIGIN $(id) `id`;\"${HOME}"]);
        assert!(word.contains("\"$HOME\"") && !word.contains("$("), "{word}");
    }
}
