# SPDX-License-Identifier: MIT
# The target `dependencies`. All but libdrm are used as headers alone, so a board needs none of them.
# The targets `images` and `zmq` are libraries that only the command `rocket` links.

add_library(dependencies INTERFACE)

function(require variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "${what} is missing. On Debian, install ${package}.")
  endif()
endfunction()

function(require_header header package)
  string(MAKE_C_IDENTIFIER ROCKET_INCLUDE_${header} variable)
  find_path(${variable} ${header})
  require(${variable} ${header} ${package})
  target_include_directories(dependencies SYSTEM INTERFACE ${${variable}})
  set(found ${${variable}} PARENT_SCOPE)
endfunction()

# Both run on the machine that builds.
find_program(ROCKET_PYTHON python3)
require(ROCKET_PYTHON "Python 3.11 or later" python3)
find_program(ROCKET_FLATC flatc)
require(ROCKET_FLATC flatc flatbuffers-compiler)

require_header(libdrm/drm.h libdrm-dev)
target_include_directories(dependencies SYSTEM INTERFACE ${found}/libdrm)
require_header(flatbuffers/flatbuffers.h libflatbuffers-dev)
require_header(fmt/format.h libfmt-dev)
require_header(hwy/highway.h libhwy-dev)
require_header(nlohmann/json.hpp nlohmann-json3-dev)
require_header(protozero/pbf_reader.hpp libprotozero-dev)
require_header(xxhash.h libxxhash-dev)
if(ROCKET_TOOLS)
  require_header(CLI/CLI.hpp libcli11-dev)
  require_header(stb/stb_image.h libstb-dev)
  find_package(JPEG)
  require(JPEG_FOUND libjpeg libjpeg-dev)
  # Debian keeps this one of libjpeg's headers apart, for each architecture.
  require_header(jconfig.h libjpeg-dev)
  find_package(PNG 1.6.31)
  require(PNG_FOUND libpng libpng-dev)
  add_library(images INTERFACE)
  target_link_libraries(images INTERFACE JPEG::JPEG PNG::PNG)
  add_library(zmq INTERFACE)
  if(ROCKET_SERVE)
    require_header(zmq.h libzmq3-dev)
    find_library(ROCKET_LIBZMQ zmq)
    require(ROCKET_LIBZMQ libzmq libzmq3-dev)
    target_link_libraries(zmq INTERFACE ${ROCKET_LIBZMQ})
    # A cross build need not have the many libraries that libzmq itself needs.
    target_link_options(zmq INTERFACE LINKER:--allow-shlib-undefined)
  else()
    target_compile_definitions(zmq INTERFACE ROCKET_WITHOUT_ZMQ)
  endif()
endif()

find_library(ROCKET_LIBDRM drm)
require(ROCKET_LIBDRM libdrm libdrm-dev)
find_package(Threads REQUIRED)
target_link_libraries(dependencies INTERFACE ${ROCKET_LIBDRM} Threads::Threads)
target_compile_definitions(dependencies INTERFACE
  # Else FlatBuffers' headers need its compiled library.
  FLATBUFFERS_LOCALE_INDEPENDENT=0
  # From fmt 12.2 on, core.h else lacks format().
  FMT_DEPRECATED_HEAVY_CORE)
