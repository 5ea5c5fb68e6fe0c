# Where AMD publishes ROCm. `mirrors:` in the config replaces each key.

# One apt repository for each release from 5.0 to 7.2, in folders named after the releases.
# The key, and the RPM repositories in `rhel8` and `el8`, lie beside this folder.
apt: https://repo.radeon.com/rocm/apt
# The fingerprint of the key that signs them. The key has been renewed before, so it is fetched.
apt_key: CA8BB4727A47B4D09B4EE8969386B48A1A693C5C

# TheRock's tarballs: the releases from 7.9 on, and then the nightlies.
tarballs:
  - https://repo.amd.com/rocm/tarball
  - https://repo.amd.com/rocm/tarball-multi-arch
  - https://stable.repo.amd.com/rocm/core/tarball
  - https://rocm.nightlies.amd.com/tarball
  - https://rocm.nightlies.amd.com/tarball-multi-arch
  - https://nightly.repo.amd.com/rocm/core/tarball
