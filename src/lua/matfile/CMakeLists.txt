# A loadable module, because matio brings HDF5, which would slow the start of every run.
pkg_check_modules(MATIO REQUIRED IMPORTED_TARGET matio zlib)
add_loadable_module(matfile/matio matio.c)
target_include_directories(nnlua_matio PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(nnlua_matio PRIVATE PkgConfig::MATIO)
target_link_options(nnlua_matio PRIVATE LINKER:-z,nodelete) # a worker's Lua state may close while others read
