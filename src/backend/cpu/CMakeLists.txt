# The vector kernels, compiled once for each instruction set. choose.c picks among them at run time.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.c)
list(FILTER kernel_sources EXCLUDE REGEX "/(choose|table)\\.c$")
target_sources(nnlua_core PRIVATE choose.c)

if(NNLUA_SANITIZE)
  # Forced inlining makes a copy of each loop for every tile size, and instrumenting them all takes minutes. The checks
  # left out slow the kernels, and AddressSanitizer catches the accesses that they would.
  add_compile_definitions(always_inline=unused)
  if(NNLUA_SANITIZE MATCHES "address")
    add_compile_options(-fno-sanitize=null,object-size,pointer-overflow)
  endif()
endif()

add_executable(bench_layers EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/layers.c ${PROJECT_SOURCE_DIR}/bench/layer.c)
target_link_libraries(bench_layers PRIVATE nnlua_core)

function(add_instruction_set name)
  add_library(nnlua_${name} OBJECT ${kernel_sources})
  add_library(nnlua_${name}_table OBJECT table.c)
  add_library(nnlua_${name}_peak OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/peak.c)
  foreach(part nnlua_${name} nnlua_${name}_table nnlua_${name}_peak)
    # The code is vectorised by hand, and gcc 12's vectoriser makes the register tile spill.
    target_compile_options(${part} PRIVATE -fno-tree-vectorize ${ARGN})
    target_compile_definitions(${part} PRIVATE NL_ISA="${name}" NL_ISA_HEADER="backend/cpu/vector/${name}.h")
  endforeach()
  target_sources(nnlua_core PRIVATE $<TARGET_OBJECTS:nnlua_${name}> $<TARGET_OBJECTS:nnlua_${name}_table>)
  target_link_libraries(bench_layers PRIVATE nnlua_${name}_peak)
  # The sets differ only in their headers, which clang-tidy sees in table.c. It need read the rest only once.
  if(NOT name STREQUAL "baseline")
    set_target_properties(nnlua_${name} nnlua_${name}_peak PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT NNLUA_SANITIZE STREQUAL "thread") # all share tasks alike
  set_source_files_properties(choose.c TARGET_DIRECTORY nnlua_core PROPERTIES COMPILE_DEFINITIONS NL_WIDER_SETS)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
endif()
