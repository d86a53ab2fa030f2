pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each c/NAME_test.c is a cmocka program. The other C files there are what they share.
file(GLOB c_tests CONFIGURE_DEPENDS c/*_test.c)
file(GLOB c_support CONFIGURE_DEPENDS c/*.c)
list(FILTER c_support EXCLUDE REGEX "_test\\.c$")
foreach(source ${c_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} ${c_support})
  target_link_libraries(${name} PRIVATE nnlua_core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Each lua/**/NAME_spec.lua is a busted file, run inside nnlua.
file(GLOB_RECURSE lua_specs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lua lua/*_spec.lua)
foreach(spec ${lua_specs})
  string(REGEX REPLACE "_spec\\.lua$" "" name ${spec})
  add_test(NAME ${name} COMMAND nnlua tests/busted.lua tests/lua/${spec} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
