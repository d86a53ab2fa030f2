# What `cmake --install` and CPack lay out. No installed file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(lib ${CMAKE_INSTALL_LIBDIR})
if(IS_ABSOLUTE ${lib})
  message(FATAL_ERROR "CMAKE_INSTALL_LIBDIR must be relative to the prefix, such as lib or lib64, not ${lib}")
endif()
string(REGEX REPLACE "[^/]+" ".." lib_to_prefix ${lib})
set(here ${CMAKE_CURRENT_BINARY_DIR})

set_target_properties(nnlua PROPERTIES INSTALL_RPATH "$ORIGIN/../${lib}")
install(TARGETS nnlua DESTINATION bin)
install(TARGETS nnlua_shared EXPORT nnlua LIBRARY DESTINATION ${lib} INCLUDES DESTINATION include)
install(FILES ../src/embed/nnlua.h DESTINATION include)
install(DIRECTORY ../lua ../models ../recipes DESTINATION share/nnlua)
install(DIRECTORY ../docs/ ../examples DESTINATION share/doc/nnlua)
# So that the linters find their flags.
foreach(example predict train)
  add_executable(example_${example} EXCLUDE_FROM_ALL ../examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE nnlua_private)
endforeach()
install(FILES ../LICENSE DESTINATION share/doc/nnlua RENAME copyright)
configure_file(nnlua.1.in nnlua.1 @ONLY)
install(FILES ${here}/nnlua.1 DESTINATION share/man/man1)

# The two links that src/lua/embed makes in the build tree.
file(CREATE_LINK ../${lib_to_prefix}/share/nnlua/lua ${here}/lua SYMBOLIC)
install(FILES ${here}/lua DESTINATION ${lib}/nnlua)
install(FILES ${PROJECT_BINARY_DIR}/lib/lua/5.4/nnlua.so DESTINATION ${lib}/lua/5.4)

if(NNLUA_SANITIZE) # their libraries must be the first that a program loads
  set(sanitizers -fsanitize=${NNLUA_SANITIZE})
  target_link_options(nnlua_shared INTERFACE ${sanitizers})
endif()
configure_file(nnlua.pc.in nnlua.pc @ONLY)
install(FILES ${here}/nnlua.pc DESTINATION ${lib}/pkgconfig)
write_basic_package_version_file(nnlua-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT nnlua NAMESPACE nnlua:: FILE nnlua-config.cmake DESTINATION ${lib}/cmake/nnlua)
install(FILES ${here}/nnlua-config-version.cmake DESTINATION ${lib}/cmake/nnlua)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "the nnlua authors" CACHE STRING "The maintainer of the package")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A runtime in C, scripted in Lua 5.4 in the style of Torch7, with recipes for
classification, re-identification, edge detection and pose estimation.
It includes libnnlua and its header, and the module for stock Lua.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
file(CONFIGURE OUTPUT shlibs CONTENT "libnnlua 0 nnlua (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/shlibs ${here}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# dpkg-shlibdeps finds the C libraries. OpenBLAS's other builds are unsafe or stall inside nnlua's threads.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-pthread, lua-argparse, lua-filesystem, lua-yaml")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua5.4, mpich")
include(CPack)
