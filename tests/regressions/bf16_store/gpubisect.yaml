x-hunt: "--find-fix --bad 5.7 --good 6.4 --arch gfx90a --no-emulate"
x-expect: {"component": "^compiler$", "pass": "(?i)selection|isel", "pass.function": "narrow"}
build: "hipcc -O3 --offload-arch=gfx90a -c bf16_store.hip"
tests:
  t: {run: "true"}
