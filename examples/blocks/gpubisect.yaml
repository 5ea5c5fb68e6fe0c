x-hunt: "--good 5.2 --bad 5.7 --arch gfx90a --no-emulate"
x-expect: {"component": "^compiler$", "unit": "copy.hip$", "pass": "^Loop Strength Reduction$", "pass.fails_in": "Instruction Selection", "pass.source": "copy.hip:", "pass.workaround": "disable-lsr"}
name: blocks
build: make -j2
tests:
  layout: {run: ./blocks, needs: host}
