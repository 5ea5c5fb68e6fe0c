# Planted: the aliasing fault of examples/heat, in a program whose machine code is made at the link.
x-hunt: "--good 5.7 --bad 6.4 --arch gfx942"
x-expect: {"unit": "cursor.hip", "pass.function": "retarget"}
build: make
tests:
  t: {run: ./app}
