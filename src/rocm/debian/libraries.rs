//! Debian's packages of ROCm's libraries. A suite often has them at another release than it has HIP.

use crate::model::Version;
use crate::rocm::layout::release_of;
use crate::rocm::names::library_in;

/// The package that has one of ROCm's libraries, given the library's name. Any other name is a package's.
pub fn package_of(name: &str) -> String {
    if library_in(name).is_some_and(|library| library == name) {
        format!("lib{name}-dev")
    } else {
        name.to_string()
    }
}

/// One of ROCm's libraries that would come from another release than its root's.
#[derive(Debug, PartialEq)]
pub struct Misfit {
    /// Its name, as `--with` spells it.
    pub library: String,
    pub release: Version,
}

/// The libraries in what `apt-get --simulate install` printed that are not of a release's series.
pub fn misfits(simulation: &str, release: &Version) -> Vec<Misfit> {
    let mut misfits = Vec::new();
    // A line is like `Inst librocfft0 (6.4.3-1+b1 Debian:unstable [amd64])`.
    for line in simulation.lines() {
        let words: Vec<&str> = line.split([' ', '(']).collect();
        if let ["Inst", package, "", version, ..] = words[..]
            && let Some(library) = library_in(package)
            && let Some(theirs) = release_of(version)
            && theirs.triple()[..2] != release.triple()[..2]
        {
            let misfit = Misfit {
                library,
                release: theirs,
            };
            if !misfits.contains(&misfit) {
                misfits.push(misfit);
            }
        }
    }
    misfits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    const SIMULATION: &str = "Inst libc6 (2.41-12 Debian:13.1/stable [amd64])
Inst librocsparse0 (5.7.1-6 Debian:13.1/stable [amd64])
Inst librocblas0 (5.5.1+dfsg-7 Debian:13.1/stable [amd64])
Inst librocblas-dev (5.5.1+dfsg-7 Debian:13.1/stable [amd64]) []
Conf librocfft0 (6.1.2-1 Debian:13.1/stable [amd64])
";

    #[test]
    fn only_a_library_of_another_series_is_a_misfit() {
        let rocblas = Misfit {
            library: "rocblas".into(),
            release: "5.5.1".parse().unwrap(),
        };
        assert_eq!(misfits(SIMULATION, &"5.7.0".parse().unwrap()), [rocblas]);
    }

    #[test]
    fn mutated_simulations_name_no_more_libraries_than_they_have_lines() {
        let release = "5.7.1".parse().unwrap();
        for text in fuzz::mutated(SIMULATION) {
            assert!(misfits(&text, &release).len() <= text.lines().count());
        }
    }
}
