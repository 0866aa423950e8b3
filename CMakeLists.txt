# SPDX-License-Identifier: MIT
# The build for distributions: the userspace, without its tests. Development uses Bazel.
cmake_minimum_required(VERSION 3.22)

file(STRINGS userspace/base/version.h version REGEX kVersion)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(rocket-npu VERSION ${version} LANGUAGES CXX)

option(ROCKET_TOOLS "Build rocket and rocket-test" ON)
option(ROCKET_DELEGATE "Build the LiteRT delegate" ON)
option(ROCKET_ONNXRUNTIME "Build the ONNX Runtime provider, and the hooks of rocket exec" ON)
option(ROCKET_GGML "Build the backend for llama.cpp" ON)
option(ROCKET_RKNN "Build the stand-ins for Rockchip's librknnrt.so and rknnlite" ON)
option(ROCKET_SERVE "Give rocket its command serve, which needs libzmq" ON)
option(ROCKET_PORTABLE_DELEGATE "Link the C++ runtime into the plug-ins, for containers" ON)
set(ROCKET_PYTHON_DIR "" CACHE STRING "Where to install the Python module, if at all")

# A distribution that passes its own flags keeps them.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
include(packaging/cmake/dependencies.cmake)

include_directories(. ${PROJECT_BINARY_DIR})
# Results must not depend on whether the CPU has a fused multiply-add.
add_compile_options(-ffp-contract=off -ffunction-sections -Wno-psabi -Wno-subobject-linkage)
add_link_options(LINKER:--gc-sections)

# Sets `result` to one file for each folder at or below those named, which includes that folder's
# sources (a unity build). Tests, programs and forked_statics.cc are left out.
function(join_sources result)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$|/fuzz/|/sim/soc/")
  list(FILTER sources EXCLUDE REGEX "/(main|check_kernels|demo_model|forked_statics)\\.cc$")
  list(TRANSFORM sources REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    set(lines ${sources})
    list(FILTER lines INCLUDE REGEX "^${folder}/[^/]+$")
    list(TRANSFORM lines REPLACE ".+" "#include \"\\0\"\n")
    string(CONCAT text ${lines})
    file(CONFIGURE OUTPUT joined/${folder}.cc CONTENT "${text}")
  endforeach()
  list(TRANSFORM folders REPLACE ".+" "${PROJECT_BINARY_DIR}/joined/\\0.cc")
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

include(packaging/cmake/generate.cmake)

join_sources(core userspace)
list(FILTER core EXCLUDE REGEX "/joined/userspace/(api|lab)[/.]")
add_library(core STATIC ${core} ${generated} userspace/base/forked_statics.cc tools/bzl/fmt.cc)
target_link_libraries(core PUBLIC dependencies)

# GCC vectorises these folders' loops only at -O3.
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT CMAKE_CXX_FLAGS MATCHES "-O[0g]")
  join_sources(hot userspace/cpu userspace/ir)
  set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O3)
  join_sources(sim userspace/sim)
  set_source_files_properties(${sim} PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()

# Links `target` so that it exports only what the version script lists.
function(export_only target script)
  target_link_libraries(${target} PRIVATE core)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/${script} LINKER:--no-undefined
    # For userspace/base/forked_statics.cc.
    LINKER:--wrap=__cxa_guard_abort,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release)
endfunction()

join_sources(api userspace/api/c)
add_library(rocket_npu SHARED ${api})
export_only(rocket_npu userspace/api/c/rocket_npu.lds)

# Adds a library that another program loads, from one folder of userspace/api.
function(add_plugin target folder script)
  join_sources(sources userspace/api/${folder})
  add_library(${target} MODULE ${sources})
  export_only(${target} userspace/api/${folder}/${script})
  if(ROCKET_PORTABLE_DELEGATE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  set(plugins ${plugins} ${target} PARENT_SCOPE)
endfunction()

if(ROCKET_DELEGATE)
  add_plugin(rocket_delegate litert delegate.lds)
endif()

if(ROCKET_ONNXRUNTIME)
  add_plugin(onnxruntime_providers_rocket onnxruntime provider.lds)
  # ONNX Runtime unloads it at its exit, while the threads of the CPU's operators may wait in it.
  target_link_options(onnxruntime_providers_rocket PRIVATE LINKER:-z,nodelete)
  add_plugin(rocket_preload preload preload.lds)
  # Every program under rocket exec loads it, so it must not bring libdrm along.
  target_link_options(rocket_preload PRIVATE LINKER:--as-needed)
  target_link_libraries(rocket_preload PRIVATE ${CMAKE_DL_LIBS})
endif()

if(ROCKET_GGML)
  add_plugin(ggml-rocket ggml backend.lds)
  # ggml may unload it, while the threads of the CPU's loops wait in it.
  target_link_options(ggml-rocket PRIVATE LINKER:-z,nodelete)
  target_link_libraries(ggml-rocket PRIVATE ${CMAKE_DL_LIBS})
endif()

if(ROCKET_RKNN)
  # They are installed apart from the other plug-ins.
  set(others ${plugins})
  add_plugin(rknnrt rknn rknn.lds)
  # Programs are linked against it, and may unload it while the CPU's threads wait in it.
  target_link_options(rknnrt PRIVATE LINKER:-soname,librknnrt.so LINKER:-z,nodelete)
  add_plugin(rocket_redirect redirect redirect.lds)
  target_link_options(rocket_redirect PRIVATE LINKER:--as-needed)
  target_link_libraries(rocket_redirect PRIVATE ${CMAKE_DL_LIBS})
  set(plugins ${others})
endif()

if(ROCKET_TOOLS)
  join_sources(lab userspace/lab)
  add_library(lab STATIC ${lab})
  target_link_libraries(lab PUBLIC core)
  join_sources(cli tools/cli)
  add_executable(rocket ${cli} tools/cli/main.cc tools/bzl/stb.cc)
  target_link_libraries(rocket PRIVATE images zmq lab)
  join_sources(selftests selftests)
  add_executable(rocket-test ${selftests} selftests/main.cc)
  target_link_libraries(rocket-test PRIVATE lab)
endif()

include(packaging/cmake/install.cmake)
