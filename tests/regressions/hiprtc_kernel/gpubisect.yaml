# Planted: the aliasing fault of examples/heat, in a kernel that is compiled while the program runs. 5.7.1 has no libhiprtc of its own.
x-hunt: "--good 5.7 --bad 6.4 --arch gfx942"
x-expect: {"pass.function": "retarget"}
build: g++ -w -O1 -D__HIP_PLATFORM_AMD__ main.cpp -o app -lamdhip64 $(case $GPUBISECT_ROCM in 5*) ;; *) echo -lhiprtc;; esac)
tests:
  t: {run: ./app}
