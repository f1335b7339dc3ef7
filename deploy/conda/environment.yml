# What fleetpeak needs to build and run, for a user without root. See docs/install.md.
name: fleetpeak
channels:
  - conda-forge
  - nodefaults
dependencies:
  # No newer than the "CUDA Version" that nvidia-smi shows on the GPU nodes.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-static
  - libcublas
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - git
  - ninja
  - pkg-config
  - cli11<2.6
  - cpp-httplib
  - fmt<11
  - libgrpc
  - libprotobuf
  - libsqlite
  - nlohmann_json
  - openssl
  - pugixml
  - re2
  - spdlog>=1.12
  - tomlplusplus
  - zlib
  # Leave this out to build against the site's own MPI.
  - openmpi
