cmake_minimum_required(VERSION 3.18)
project(nnlua VERSION 0.1.0 LANGUAGES C DESCRIPTION "Trains and runs convolutional networks on CPUs, scripted in Lua")

option(NNLUA_WERROR "Treat warnings as errors" OFF)
option(NNLUA_KERNELS_ONLY "Build only the kernels and their tests, which need just OpenBLAS and cmocka" OFF)
set(NNLUA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # a site's own libraries are found again without LD_LIBRARY_PATH
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "The folder of libraries, below the prefix")

# Without contraction, a value that is computed again has the bits it had the first time.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno $<$<BOOL:${NNLUA_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
include_directories(src)
if(NNLUA_SANITIZE)
  add_compile_options(-O1 -fsanitize=${NNLUA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NNLUA_SANITIZE})
endif()
if(NNLUA_SANITIZE STREQUAL "thread")
  add_compile_options(-O0) # its tests are small, so the build is most of their time
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(CTest)

# require_libraries(NAME MODULE...) makes the target PkgConfig::NAME, or stops and says which module is missing.
macro(require_libraries name)
  pkg_check_modules(${name} IMPORTED_TARGET ${ARGN})
  if(NOT ${name}_FOUND)
    string(REPLACE ";" " " wanted "${ARGN}")
    string(REPLACE ">=" " >= " wanted "${wanted}")
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --cflags --short-errors ${wanted} OUTPUT_QUIET ERROR_VARIABLE why)
    message(FATAL_ERROR "${why}The build needs ${wanted}; docs/installing.md says where to get them.")
  endif()
endmacro()

# The core, which knows nothing of Lua: first the kernels and what they stand on.
require_libraries(BLAS openblas)
file(GLOB core_sources CONFIGURE_DEPENDS src/base/*.c src/tensor/*.c src/backend/*.c src/backend/reference/*.c)
add_library(nnlua_core STATIC ${core_sources})
target_link_libraries(nnlua_core PUBLIC PkgConfig::BLAS Threads::Threads m)
add_subdirectory(src/backend/cpu)
if(NNLUA_KERNELS_ONLY)
  add_subdirectory(tests)
  return()
endif()

# add_loadable_module(FOLDER/NAME SOURCE...) makes the target nnlua_NAME, which is opened when it is first needed.
add_custom_target(nnlua_modules)
function(add_loadable_module place)
  get_filename_component(name ${place} NAME)
  get_filename_component(folder ${place} DIRECTORY)
  add_library(nnlua_${name} MODULE ${ARGN})
  set_target_properties(nnlua_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nnlua/${folder})
  add_dependencies(nnlua_modules nnlua_${name})
  install(TARGETS nnlua_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/nnlua/${folder})
endfunction()

require_libraries(CODECS libjpeg libpng libtiff-4>=4.5 libwebp libwebpdemux zlib)
file(GLOB core_sources CONFIGURE_DEPENDS src/graph/*.c src/graph/ops/*.c src/nn/*.c src/optim/*.c src/dist/*.c
     src/image/*.c src/vision/*.c)
target_sources(nnlua_core PRIVATE ${core_sources})
target_link_libraries(nnlua_core PUBLIC PkgConfig::CODECS ${CMAKE_DL_LIBS})
add_subdirectory(src/dist/mpi)

# The bindings. Each folder src/lua/NAME defines luaopen_NAME_core, the Lua module "NAME.core".
pkg_search_module(LUA IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua>=5.4)
if(NOT LUA_FOUND OR NOT LUA_VERSION MATCHES "^5\\.4")
  message(FATAL_ERROR "pkg-config cannot find Lua 5.4. docs/installing.md says where to get it.")
endif()
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS src/lua/*.c)
# A folder with a build file of its own is a loadable module instead, or the library itself.
file(GLOB separate CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/lua/*/CMakeLists.txt)
list(TRANSFORM separate REPLACE "/CMakeLists.txt" "")
foreach(folder ${separate})
  list(FILTER binding_sources EXCLUDE REGEX "/${folder}/[^/]*$")
endforeach()
file(GLOB cores CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/lua src/lua/*/open.c)
list(TRANSFORM cores REPLACE "(.*)/open.c" "X(\\1)")
list(JOIN cores " " cores)
file(CONFIGURE OUTPUT generated/cores.h CONTENT "#define NLUA_EACH_CORE(X) ${cores}\n")
add_library(nnlua_lua STATIC ${binding_sources})
target_include_directories(nnlua_lua PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(nnlua_lua PUBLIC NNLUA_VERSION="${PROJECT_VERSION}")
target_link_libraries(nnlua_lua PUBLIC nnlua_core PkgConfig::LUA)
foreach(folder ${separate})
  add_subdirectory(${folder})
endforeach()

add_subdirectory(src/cli)
add_subdirectory(packaging)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
