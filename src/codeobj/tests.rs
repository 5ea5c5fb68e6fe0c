use serde_json::json;

use super::*;
use crate::model::Kernel;

/// A code object with one kernel, laid out by hand.
fn code_object(name: &str, arch: &str) -> Vec<u8> {
    let entry = json!({".name": name, ".vgpr_count": 48, ".sgpr_count": 20, ".private_segment_fixed_size": 144, ".vgpr_spill_count": 3});
    let mut metadata = rmp_serde::to_vec(
        &json!({"amdhsa.kernels": [entry], "amdhsa.target": format!("amdgcn-amd-amdhsa--{arch}")}),
    )
    .unwrap();
    let sizes = [7, metadata.len() as u32, 32]
        .map(u32::to_le_bytes)
        .concat();
    metadata.resize(metadata.len().next_multiple_of(4), 0);
    let note = [&sizes, &b"AMDGPU\0\0"[..], &metadata].concat();
    let symbols = [
        &[0; 24][..],
        &[1, 0, 0, 0, 0x12, 0, 1, 0],
        &[0; 8],
        &16_u64.to_le_bytes(),
    ]
    .concat();
    let names = format!("\0{name}\0").into_bytes();
    // Type, linked section and contents.
    let sections: [(u32, u32, &[u8]); 4] = [
        (1, 0, &[0xbf; 16]),
        (7, 0, &note),
        (2, 4, &symbols),
        (3, 0, &names),
    ];
    let mut file = vec![0; 64];
    let mut table = vec![0; 64];
    for (kind, link, contents) in sections {
        let words = [
            u64::from(kind) << 32,
            0,
            0,
            file.len() as u64,
            contents.len() as u64,
            u64::from(link),
            4,
            0,
        ];
        table.extend(words.into_iter().flat_map(u64::to_le_bytes));
        file.extend(contents);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    let table_at = (file.len() as u64).to_le_bytes();
    for (at, bytes) in [
        (0, &b"\x7fELF\x02\x01\x01"[..]),
        (16, &[3, 0, 224, 0, 1]),
        (40, &table_at),
        (52, &[64, 0, 0, 0, 0, 0, 64, 0, 5, 0, 4]),
    ] {
        file[at..at + bytes.len()].copy_from_slice(bytes);
    }
    [file, table].concat()
}

fn bundle(image: &[u8]) -> Vec<u8> {
    let numbers = [1, 64, image.len() as u64, 8]
        .map(u64::to_le_bytes)
        .concat();
    [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &numbers,
        b"hipv4-id",
        image,
    ]
    .concat()
}

fn compressed(bundle: &[u8], stated_size: u64) -> Vec<u8> {
    let data =
        ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest);
    [
        &b"CCOB\x03\0\x01\0"[..],
        &[32 + data.len() as u64, stated_size, 0]
            .map(u64::to_le_bytes)
            .concat(),
        &data,
    ]
    .concat()
}

fn two_bundles() -> Vec<u8> {
    let second = bundle(&code_object("plain", "gfx942"));
    [
        bundle(&code_object("_Z4tilePf", "gfx90a")),
        vec![0; 100],
        compressed(&second, second.len() as u64),
        vec![0; 3],
    ]
    .concat()
}

#[test]
fn kernels_come_out_of_plain_and_compressed_bundles() {
    let found = kernels(&two_bundles()).unwrap();
    let resources = |kernel: &Kernel| {
        ["vgprs", "sgprs", "scratch", "spills", "lds", "code_size"]
            .map(|name| kernel.resource(name).unwrap())
    };
    let seen: Vec<_> = found
        .iter()
        .map(|kernel| {
            (
                kernel.name.as_str(),
                kernel.arch.as_str(),
                resources(kernel),
            )
        })
        .collect();
    assert_eq!(
        seen,
        [
            ("tile(float*)", "gfx90a", [48, 20, 144, 3, 0, 16]),
            ("plain", "gfx942", [48, 20, 144, 3, 0, 16])
        ]
    );
    assert!(found[0].is_named("tile") && !found[0].is_named("til"));
}

#[test]
fn a_damaged_or_oversized_object_is_an_error() {
    let whole = bundle(&code_object("k", "gfx90a"));
    assert!(
        kernels(&whole[..whole.len() - 1])
            .unwrap_err()
            .contains("damaged")
    );
    assert!(
        kernels(&compressed(&whole, 1 << 40))
            .unwrap_err()
            .contains("limit")
    );
    assert!(
        kernels(&compressed(&whole, 10))
            .unwrap_err()
            .contains("stated size")
    );
}

#[test]
fn mutated_objects_never_panic() {
    let mut rng = fastrand::Rng::with_seed(6);
    let whole = two_bundles();
    let rounds = crate::model::fuzz::rounds();
    let refused = (0..20 * rounds).filter(|_| {
        let mut bytes = whole.clone();
        (0..rng.usize(1..5)).for_each(|_| {
            bytes[rng.usize(..whole.len())] = [0, 0xff, 0x7f, rng.u8(..)][rng.usize(..4)]
        });
        kernels(&bytes).is_err()
    });
    assert!(refused.count() > rounds);
}

#[test]
fn the_arch_is_read_from_each_spelling_of_a_target() {
    for triple in [
        "amdgcn-amd-amdhsa-",
        "amdgcn-amd-amdhsa-unknown",
        "amdgpu9.50-amd-amdhsa-unknown",
    ] {
        assert_eq!(
            super::kernels::arch_of(&format!("{triple}-gfx950:xnack-")),
            "gfx950:xnack-"
        );
    }
}
