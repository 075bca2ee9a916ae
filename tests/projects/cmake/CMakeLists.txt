cmake_minimum_required(VERSION 3.21)
project(counted LANGUAGES CXX CUDA)

find_package(devshadow 0.1 REQUIRED)

add_library(kernels STATIC kernels.cu)
devshadow_instrument(kernels PASSES ${BLOCK_COUNTER} OPTIONS ${EXTRA_OPTIONS})

add_executable(app main.cpp)
target_link_libraries(app kernels ${GPU_RUNTIME})
devshadow_instrument(app)
