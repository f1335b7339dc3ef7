# The sources of `screen` that need CUDA.
target_sources(fleetpeak_kernels PRIVATE screen/screen.cpp)
