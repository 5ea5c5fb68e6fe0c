x-hunt: "--good 6.4 --bad 7.2 --arch gfx90a --no-emulate"
x-expect: {"component": "^compiler$", "pass": "(?i)promote.?alloca", "pass.function": "chase"}
build: "hipcc -O3 --offload-arch=gfx90a -c alloca_self_index.hip"
tests:
  t: {run: "true"}
