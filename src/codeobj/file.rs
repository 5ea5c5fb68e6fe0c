//! Finds the code objects in a file: an archive, a host program or object, a bundle, or a code object.

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use super::bundle;
use super::kernels::kernels_of;
use crate::model::Kernel;

const ELF: &[u8] = b"\x7fELF";
/// The value of an ELF header's `e_machine`, which is at byte 18.
const AMDGPU: [u8; 2] = 224_u16.to_le_bytes();

/// Hands over each AMD GPU code object in a file. A file that holds none is no error.
pub fn each_code_object(
    file: &[u8],
    take: &mut dyn FnMut(&[u8]) -> Result<(), String>,
) -> Result<(), String> {
    let damaged = |error: object::Error| format!("it is damaged: {error}");
    if file.starts_with(b"!<arch>\n") {
        for member in ArchiveFile::parse(file).map_err(damaged)?.members() {
            let member = member
                .and_then(|member| member.data(file))
                .map_err(damaged)?;
            if member.starts_with(ELF) {
                each_code_object(member, take)?;
            }
        }
        return Ok(());
    }
    let mut take_device_code = |image: &[u8]| {
        if is_code_object(image) {
            take(image)
        } else {
            Ok(())
        }
    };
    if is_code_object(file) {
        take_device_code(file)
    } else if file.starts_with(ELF) {
        let host = object::File::parse(file).map_err(damaged)?;
        let section = host
            .section_by_name(".hip_fatbin")
            .map(|section| section.data());
        bundle::each_image(
            section.transpose().map_err(damaged)?.unwrap_or_default(),
            &mut take_device_code,
        )
    } else if bundle::is_bundle(file) {
        bundle::each_image(file, &mut take_device_code)
    } else {
        Ok(())
    }
}

fn is_code_object(image: &[u8]) -> bool {
    image.starts_with(ELF) && image.get(18..20) == Some(&AMDGPU)
}

/// Every kernel and device function in a file, for every arch.
pub fn kernels(file: &[u8]) -> Result<Vec<Kernel>, String> {
    let mut all = Vec::new();
    each_code_object(file, &mut |image| {
        kernels_of(image).map(|found| all.extend(found))
    })?;
    Ok(all)
}
