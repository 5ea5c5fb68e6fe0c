//! One code object: the metadata note gives each kernel's resources, and the symbols its code.

use std::collections::BTreeMap;

use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde::Deserialize;

use super::occupancy::{Needs, occupancy};
use crate::model::Kernel;

const METADATA_NOTE: u32 = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Entry>,
    /// `amdgcn-amd-amdhsa--gfx90a`, from version 4 on.
    #[serde(rename = "amdhsa.target")]
    target: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u64,
    #[serde(rename = ".sgpr_count")]
    sgprs: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch: u64,
    #[serde(rename = ".vgpr_spill_count")]
    spills: u64,
    #[serde(rename = ".group_segment_fixed_size")]
    lds: u64,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: u64,
    #[serde(rename = ".wavefront_size")]
    wave_size: u64,
    #[serde(rename = ".max_flat_workgroup_size")]
    workgroup: u64,
}

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The contents of each metadata note, which are MessagePack.
fn notes<'a>(elf: &Elf<'a>, image: &'a [u8]) -> object::Result<Vec<&'a [u8]>> {
    let mut found = Vec::new();
    let sections: &object::read::elf::SectionTable<FileHeader64<LittleEndian>> =
        elf.elf_section_table();
    for section in sections.iter() {
        for note in section.notes(LittleEndian, image)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == METADATA_NOTE {
                found.push(note.desc());
            }
        }
    }
    Ok(found)
}

/// The machine code of each function, by its symbol.
fn functions<'a>(elf: &Elf<'a>) -> object::Result<BTreeMap<&'a str, &'a [u8]>> {
    let mut found = BTreeMap::new();
    for symbol in elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
    {
        if let Some(section) = symbol.section_index() {
            let code = elf
                .section_by_index(section)?
                .data_range(symbol.address(), symbol.size())?;
            found.insert(symbol.name()?, code.unwrap_or_default());
        }
    }
    Ok(found)
}

/// A symbol, demangled. One that is local to its file loses the hash of that file's path, which differs
/// between builds.
pub fn readable(symbol: &str) -> String {
    let stable = symbol
        .split_once(".intern.")
        .or(symbol.split_once(".static."))
        .map_or(symbol, |(name, _)| name);
    let mangled = stable
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(stable).ok()?.demangle().ok());
    mangled.flatten().unwrap_or(stable.to_string())
}

/// The arch that ends a target. LLVM has spelled the triple in front of it in several ways.
pub(super) fn arch_of(target: &str) -> &str {
    target.find("-gfx").map_or(target, |at| &target[at + 1..])
}

/// The kernels of one code object, then the device functions that were not inlined into them.
pub fn kernels_of(image: &[u8]) -> Result<Vec<Kernel>, String> {
    let damaged = |error: &dyn std::fmt::Display| {
        format!("a code object is damaged, or older than version 4: {error}")
    };
    let elf = Elf::parse(image).map_err(|error| damaged(&error))?;
    let mut functions = functions(&elf).map_err(|error| damaged(&error))?;
    let mut entries = Vec::new();
    let mut arch = String::new();
    for note in notes(&elf, image).map_err(|error| damaged(&error))? {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(32);
        let metadata = Metadata::deserialize(&mut reader).map_err(|error| damaged(&error))?;
        arch = arch_of(&metadata.target).to_string();
        entries.extend(metadata.kernels);
    }
    let kernel = |entry: Entry, code: &[u8]| Kernel {
        name: readable(&entry.name),
        sgpr_spills: Some(entry.sgpr_spills),
        occupancy: occupancy(
            &arch,
            &Needs {
                vgprs: entry.vgprs,
                sgprs: entry.sgprs,
                lds: entry.lds,
                wave_size: entry.wave_size,
                workgroup: entry.workgroup,
            },
        ),
        symbol: entry.name,
        arch: arch.clone(),
        helper: false,
        vgprs: entry.vgprs,
        sgprs: entry.sgprs,
        scratch: entry.scratch,
        spills: entry.spills,
        lds: entry.lds,
        code_size: code.len() as u64,
        code: blake3::hash(code).to_hex()[..16].to_string(),
    };
    let mut kernels = Vec::new();
    for entry in entries {
        let code = functions.remove(entry.name.as_str()).unwrap_or_default();
        kernels.push(kernel(entry, code));
    }
    // The compiler adds stubs such as `__cxa_pure_virtual`, which are no code of the program's.
    functions.retain(|name, _| !name.starts_with("__cxa_"));
    // The functions that are left have no metadata, so only their code is known.
    for (name, code) in functions {
        let entry = Entry {
            name: name.into(),
            ..Entry::default()
        };
        kernels.push(Kernel {
            helper: true,
            occupancy: None,
            ..kernel(entry, code)
        });
    }
    Ok(kernels)
}
