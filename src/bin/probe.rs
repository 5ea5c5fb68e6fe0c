//! The device probe for nodes that have a ROCm runtime and no compiler. It prints what
//! `kernels/support/probe.hip` does, and is tied to the major release that it was linked against.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::process::ExitCode;

use hip_sys::hiprt::{self as hip, hipDeviceProp_t, hipError_t};

fn check(error: hipError_t) -> Result<(), hipError_t> {
    if error == hipError_t::hipSuccess {
        Ok(())
    } else {
        Err(error)
    }
}

fn describe(device: i32, runtime: i32) -> Result<String, hipError_t> {
    let mut properties = MaybeUninit::<hipDeviceProp_t>::zeroed();
    let mut memory = std::ptr::null_mut();
    // SAFETY: each pointer is to a live value of the type that the call fills, the properties are
    // valid when zeroed, and the runtime ends both strings with a NUL.
    unsafe {
        check(hip::hipGetDeviceProperties(properties.as_mut_ptr(), device))?;
        check(hip::hipSetDevice(device))?;
        check(hip::hipMalloc(&mut memory, 1 << 16))?;
        check(hip::hipMemset(memory, 0x5a, 1 << 16))?;
        check(hip::hipDeviceSynchronize())?;
        check(hip::hipFree(memory))?;
        let properties = properties.assume_init();
        let arch = CStr::from_ptr(properties.gcnArchName.as_ptr()).to_string_lossy();
        let name = CStr::from_ptr(properties.name.as_ptr()).to_string_lossy();
        Ok(format!(
            "gpubisect-device\t{device}\t{arch}\t{}\t{runtime}\t{name}",
            properties.warpSize
        ))
    }
}

fn main() -> ExitCode {
    let (mut count, mut runtime) = (0, 0);
    // SAFETY: both calls fill one live integer.
    let counted = unsafe {
        check(hip::hipRuntimeGetVersion(&mut runtime))
            .and(check(hip::hipGetDeviceCount(&mut count)))
    };
    if let Err(error) = counted {
        println!("no usable GPU under runtime {runtime}: {error:?}");
        return ExitCode::FAILURE;
    }
    let mut exit = ExitCode::FAILURE;
    for device in 0..count {
        match describe(device, runtime) {
            Ok(line) => {
                println!("{line}");
                exit = ExitCode::SUCCESS;
            }
            Err(error) => println!("GPU {device} does not work: {error:?}"),
        }
    }
    exit
}
