# Builds the wheel and the tarball for a tag, and keeps them as an artifact of the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/release
      - name: Check that the tag is the version
        run: ls target/dist/gpubisect-"${GITHUB_REF_NAME#v}"-*.whl
      - name: Run a hunt from the wheel, with glibc 2.28 and no Rust
        run: docker run --rm --volume "$PWD:/source:ro" --workdir /source almalinux:8
          sh -c 'dnf install -qy git python3.11 && scripts/check-wheel python3.11 target/dist/*.whl'
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          if-no-files-found: error
