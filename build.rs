//! The binary embeds these folders, and cargo does not see that by itself.

fn main() {
    println!("cargo::rerun-if-changed=suites");
    println!("cargo::rerun-if-changed=kernels");
}
