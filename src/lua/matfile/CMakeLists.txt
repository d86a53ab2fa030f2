# A loadable module, because matio brings HDF5, which would slow the start of every run.
# Its pkg-config file needs HDF5's, which many installations lack.
find_path(MATIO_INCLUDE_DIR matio.h REQUIRED)
find_library(MATIO_LIBRARY matio REQUIRED)
require_libraries(ZLIB zlib)
add_loadable_module(matfile/matio matio.c)
target_include_directories(nnlua_matio PRIVATE ${LUA_INCLUDE_DIRS} ${MATIO_INCLUDE_DIR})
target_link_libraries(nnlua_matio PRIVATE ${MATIO_LIBRARY} PkgConfig::ZLIB)
target_link_options(nnlua_matio PRIVATE LINKER:-z,nodelete) # a worker's Lua state may close while others read
