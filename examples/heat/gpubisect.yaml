name: heat
build: make -j"$(nproc)"
tests:
  on_host: {run: ./heat, needs: host}
  on_device: {run: ./heat device, needs: gpu}
