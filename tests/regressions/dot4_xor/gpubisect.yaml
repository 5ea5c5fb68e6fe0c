x-hunt: "--good 5.7 --bad 6.4 --arch gfx942"
x-expect: {"component": "^compiler$", "pass": "(?i)selection|isel", "pass.function": "mix"}
build: "hipcc -O3 --offload-arch=gfx942 dot4_xor.hip -o app"
tests:
  t: {run: ./app}
