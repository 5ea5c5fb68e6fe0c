x-hunt: "--find-fix --bad 5.7 --good 6.4 --arch gfx942 --deterministic"
x-expect: {"component": "^compiler$", "launch": "^seek$", "unit": "^seek.hip$"}
build: |
  for unit in fill main scale seek; do hipcc -O3 --offload-arch=gfx942 -c $unit.hip || exit; done
  hipcc --offload-arch=gfx942 fill.o main.o scale.o seek.o -o app
tests:
  t: {run: ./app, timeout: 4s, artifacts: [app]}
