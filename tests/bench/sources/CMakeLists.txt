cmake_minimum_required(VERSION 3.21)
project(kernels LANGUAGES CXX)

list(TRANSFORM ARCHS PREPEND --offload-arch= OUTPUT_VARIABLE flags)
list(APPEND flags -O3 ${TOOLCHAIN_FLAGS})

set_source_files_properties(${SOURCES} PROPERTIES LANGUAGE CXX)
add_library(kernels SHARED ${SOURCES})
target_include_directories(kernels PRIVATE ${INCLUDES})
target_compile_definitions(kernels PRIVATE ${DEFINES})
target_compile_options(kernels PRIVATE -std=c++17 -DNDEBUG ${flags} "SHELL:-x hip")
target_link_directories(kernels PRIVATE ${RUNTIME_FOLDER})
target_link_libraries(kernels PRIVATE amdhip64)

if(RDC)
  target_compile_options(kernels PRIVATE -fgpu-rdc)
  target_link_options(kernels PRIVATE -fgpu-rdc --hip-link -no-hip-rt ${flags})
endif()
