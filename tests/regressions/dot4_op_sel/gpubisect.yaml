x-hunt: "--good 5.7 --bad 6.4 --arch gfx90a --no-emulate"
x-expect: {"component": "^compiler$", "pass": "Assembly Printer", "pass.function": "dot"}
build: "hipcc -O3 --offload-arch=gfx90a -c dot4_op_sel.hip"
tests:
  t: {run: "true"}
