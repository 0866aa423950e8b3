# SPDX-License-Identifier: MIT

# Installs the plug-ins, and beside them the hook for Python.
function(install_plugins folder)
  install(TARGETS ${plugins} DESTINATION ${folder})
  if(ROCKET_ONNXRUNTIME)
    install(FILES userspace/api/python/site/sitecustomize.py DESTINATION ${folder}/site)
  endif()
endfunction()

# A wheel holds the libraries inside the Python package, and nothing else.
if(SKBUILD)
  install(TARGETS rocket_npu LIBRARY DESTINATION rocket_npu)
  install_plugins(rocket_npu)
  return()
endif()

# SOVERSION changes only if the ABI breaks.
set_target_properties(rocket_npu PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS rocket_npu EXPORT exports INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES userspace/api/c/rocket_npu.h userspace/api/c/rocket_npu_cxx.h TYPE INCLUDE)
# Not in drm/, where the kernel's headers have mainline's.
install(FILES uapi/drm/rocket_accel.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rocket-npu)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rocket-npu-config-version.cmake COMPATIBILITY AnyNewerVersion)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/rocket-npu)
install(EXPORT exports NAMESPACE rocket-npu:: FILE rocket-npu-config.cmake DESTINATION ${config})
install(FILES ${PROJECT_BINARY_DIR}/rocket-npu-config-version.cmake DESTINATION ${config})
configure_file(packaging/cmake/rocket-npu.pc.in rocket-npu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rocket-npu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install_plugins(${CMAKE_INSTALL_LIBDIR}/rocket-npu)

# No search path has this folder, so these never take the place of Rockchip's by surprise.
if(ROCKET_RKNN)
  set(rknn ${CMAKE_INSTALL_LIBDIR}/rocket-npu/rknn)
  install(TARGETS rknnrt rocket_redirect DESTINATION ${rknn})
  install(FILES userspace/api/rknn/rknn_api.h userspace/api/rknn/rknn_matmul_api.h
    DESTINATION ${rknn}/include)
  install(DIRECTORY userspace/api/python/rknnlite DESTINATION ${rknn}/python
    FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
endif()

if(ROCKET_TOOLS)
  install(TARGETS rocket rocket-test)
  install(FILES packaging/man/rocket.1 packaging/man/rocket-test.1
    DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  foreach(program rocket rocket-test)
    install(FILES packaging/completion.bash RENAME ${program}
      DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  endforeach()
endif()

if(ROCKET_PYTHON_DIR)
  install(DIRECTORY userspace/api/python/rocket_npu DESTINATION ${ROCKET_PYTHON_DIR}
    FILES_MATCHING PATTERN *.py PATTERN py.typed PATTERN __pycache__ EXCLUDE)
endif()
