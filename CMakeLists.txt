# SPDX-License-Identifier: MIT
# The build for distributions: the userspace, without its tests. Development uses Bazel.
cmake_minimum_required(VERSION 3.22)

file(STRINGS userspace/base/version.h version REGEX kVersion)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(rocket-npu VERSION ${version} LANGUAGES CXX)

option(ROCKET_TOOLS "Build rocket and rocket-test" ON)
option(ROCKET_DELEGATE "Build the LiteRT delegate" ON)
option(ROCKET_PORTABLE_DELEGATE "Link the C++ runtime into the delegate, for containers" ON)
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

# The sources of the folders named, less tests and the programs that only development needs.
function(sources result)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  list(FILTER found EXCLUDE REGEX "(_test|/check_kernels|/demo_model)\\.cc$")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

set(hw ${PROJECT_SOURCE_DIR}/userspace/hw)
set(registers registers.h registers.cc registers.md rocket_registers.h)
list(TRANSFORM registers PREPEND ${PROJECT_BINARY_DIR}/userspace/hw/ OUTPUT_VARIABLE generated)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/userspace/hw)
add_custom_command(OUTPUT ${generated} DEPENDS ${hw}/generate.py ${hw}/registers.toml VERBATIM
  COMMAND ${ROCKET_PYTHON} ${hw}/generate.py ${hw}/registers.toml ${generated})
foreach(schema userspace/import/tflite userspace/rknn/rknn)
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(OUTPUT ${schema}_generated.h DEPENDS ${schema}.fbs VERBATIM
    COMMAND ${ROCKET_FLATC} --cpp --scoped-enums -o ${folder} ${PROJECT_SOURCE_DIR}/${schema}.fbs)
  list(APPEND generated ${PROJECT_BINARY_DIR}/${schema}_generated.h)
endforeach()

include_directories(. ${PROJECT_BINARY_DIR})
# Results must not depend on whether the CPU has a fused multiply-add.
add_compile_options(-ffp-contract=off -Wno-psabi)

set(folders base calibration compiler cost cpu device graph hw import import/onnx program reference
  rknn runtime sim)
list(TRANSFORM folders PREPEND userspace/)
sources(core ${folders})
set(api ${core})
list(FILTER api INCLUDE REGEX "/runtime/rocket_[a-z]+\\.cc$")
list(REMOVE_ITEM core ${api})
add_library(core STATIC ${core} ${generated} tools/bzl/fmt.cc)
target_link_libraries(core PUBLIC dependencies)
target_precompile_headers(core PRIVATE <algorithm> <functional> <map> <memory> <optional> <span>
  <variant> <vector> <fmt/format.h>)

# GCC vectorises these loops only at -O3.
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT CMAKE_CXX_FLAGS MATCHES "-O[0g]")
  sources(hot userspace/cpu userspace/reference userspace/sim)
  set_source_files_properties(${hot} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O3)
  sources(sim userspace/sim)
  set_property(SOURCE ${sim} APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)
endif()

# Links `target` so that it exports only what the version script lists.
function(export_only target script)
  target_link_libraries(${target} PRIVATE core)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/${script} LINKER:--no-undefined
    # For userspace/base/forked_statics.cc.
    LINKER:--wrap=__cxa_guard_abort,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release)
endfunction()

add_library(rocket_npu SHARED ${api})
export_only(rocket_npu userspace/api/c/rocket_npu.lds)

if(ROCKET_DELEGATE)
  sources(delegate userspace/api/litert)
  add_library(rocket_delegate MODULE ${delegate})
  export_only(rocket_delegate userspace/api/litert/delegate.lds)
  if(ROCKET_PORTABLE_DELEGATE)
    target_link_options(rocket_delegate PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()

if(ROCKET_TOOLS)
  sources(records userspace/evidence userspace/replay)
  add_library(records STATIC ${records})
  target_link_libraries(records PUBLIC core)
  sources(cli tools/cli)
  add_executable(rocket ${cli} tools/bzl/stb.cc)
  target_link_libraries(rocket PRIVATE images)
  sources(selftests selftests selftests/driver selftests/probes)
  add_executable(rocket-test ${selftests})
  foreach(program rocket rocket-test)
    target_link_libraries(${program} PRIVATE records)
  endforeach()
  foreach(target records rocket rocket-test)
    target_precompile_headers(${target} REUSE_FROM core)
  endforeach()
  # Without optimisation, fmt's header changes GCC's options in a way that breaks stb's intrinsics.
  set_source_files_properties(tools/bzl/stb.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  # A precompiled header fits only the flags that it was made with.
  set_target_properties(rocket rocket-test PROPERTIES POSITION_INDEPENDENT_CODE OFF
    COMPILE_OPTIONS "-ffp-contract=off;-Wno-psabi;-fPIC")
endif()

include(packaging/cmake/install.cmake)
