require_libraries(CMOCKA cmocka)

# A sanitizer's report must not pass for the status 1 that a test expects of a user's mistake.
set(test_properties TIMEOUT 600 ENVIRONMENT
    "ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1\;UBSAN_OPTIONS=exitcode=99:print_stacktrace=1\;\
TSAN_OPTIONS=exitcode=99:die_after_fork=0")

# ThreadSanitizer gets only the tests that are about threads.
set(only ".")
if(NNLUA_SANITIZE STREQUAL "thread")
  set(only "/(base_test|embed_test|loader_spec|threads_spec)\\.")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/empty.c "int main(void) { return 0; }\n")
  add_executable(empty_program ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/fixed_addresses.sh $<TARGET_FILE:empty_program>)
  string(APPEND test_properties ";SKIP_RETURN_CODE;77")
endif()

# A fresh build folder knows no test's time, and a long one that starts last leaves the other cores idle.
function(start_early_if_long name)
  if(name MATCHES "recipe$|^models/|^kernels_(conv|maps)")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(NL_EMULATED)
endif()

# Each c/NAME_test.c is a cmocka program. The other C files there are what they share.
file(GLOB c_tests CONFIGURE_DEPENDS c/*_test.c)
list(FILTER c_tests INCLUDE REGEX "${only}")
if(NNLUA_KERNELS_ONLY)
  list(FILTER c_tests INCLUDE REGEX "/(base|kernels_[^/]*)_test\\.c$")
endif()
file(GLOB c_support CONFIGURE_DEPENDS c/*.c)
list(FILTER c_support EXCLUDE REGEX "_test\\.c$")
add_library(test_support STATIC ${c_support})
target_link_libraries(test_support PUBLIC nnlua_core PkgConfig::CMOCKA)
foreach(source ${c_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name STREQUAL "embed_test")
    target_link_libraries(${name} PRIVATE nnlua_private PkgConfig::CMOCKA)
  else()
    target_link_libraries(${name} PRIVATE test_support)
  endif()
  add_test(NAME ${name} COMMAND ${launcher} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}>
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ${test_properties})
  start_early_if_long(${name})
endforeach()
if(NNLUA_KERNELS_ONLY)
  return()
endif()

# Each lua/**/NAME_spec.lua is a busted file, run inside nnlua. Those labelled "isa" check the numbers of the
# kernels that NNLUA_ISA chooses; the C tests try every set themselves.
file(GLOB_RECURSE lua_specs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lua lua/*_spec.lua)
list(FILTER lua_specs INCLUDE REGEX "${only}")
foreach(spec ${lua_specs})
  string(REGEX REPLACE "_spec\\.lua$" "" name ${spec})
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:nnlua> tests/busted.lua tests/lua/${spec}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ${test_properties})
  start_early_if_long(${name})
  if(name MATCHES "^(nn|optim|torch/tensor|models/float32)" AND NOT name MATCHES "^nnlua/|^nn/(misuse|debugging)")
    set_tests_properties(${name} PROPERTIES LABELS isa)
  endif()
endforeach()
if(NNLUA_SANITIZE STREQUAL "thread")
  return()
endif()

add_executable(http_server support/http_server.c) # for the specs of downloads

# nnlua with an allocator that fails on request. It is linked statically, for --wrap, and lies where the library does,
# from which the Lua half is found.
file(GLOB allocation_sources CONFIGURE_DEPENDS allocation/*.c)
add_executable(allocation_test ${allocation_sources} $<TARGET_OBJECTS:nnlua_shared>)
target_link_libraries(allocation_test PRIVATE -Wl,--whole-archive nnlua_lua nnlua_core -Wl,--no-whole-archive)
target_link_options(allocation_test PRIVATE LINKER:--wrap=nl_alloc,--wrap=pthread_create,--wrap=luaL_newstate)
set_target_properties(allocation_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_test(NAME allocation_test COMMAND allocation_test tests/allocation/trials.lua
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(allocation_test PROPERTIES ${test_properties})
