x-hunt: "--find-fix --bad 5.7 --good 6.4 --arch gfx942"
x-expect: {"component": "^compiler$", "pass": "(?i)instcombine", "pass.function": "median"}
build: "hipcc -O3 --offload-arch=gfx942 fmed3_nan.hip -o app"
tests:
  t: {run: ./app}
