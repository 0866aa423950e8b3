# SPDX-License-Identifier: MIT
# Rules for the generated sources, which the list `generated` names.

set(generator ${PROJECT_SOURCE_DIR}/userspace/hw/generate.py)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  userspace/*.fbs userspace/hw/registers.toml)
set(generated)
foreach(input ${inputs})
  cmake_path(GET input PARENT_PATH folder)
  cmake_path(GET input STEM stem)
  set(input ${PROJECT_SOURCE_DIR}/${input})
  set(folder ${PROJECT_BINARY_DIR}/${folder})
  file(MAKE_DIRECTORY ${folder})
  if(input MATCHES "\\.fbs$")
    set(outputs ${folder}/${stem}_generated.h)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${input} VERBATIM
      COMMAND ${ROCKET_FLATC} --cpp --scoped-enums -o ${folder} ${input})
  else()
    set(outputs registers.h registers.cc registers.md rocket_registers.h)
    list(TRANSFORM outputs PREPEND ${folder}/)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${generator} ${input} VERBATIM
      COMMAND ${ROCKET_PYTHON} ${generator} ${input} ${outputs})
  endif()
  list(APPEND generated ${outputs})
endforeach()
