# A loadable module, because libzip brings a cryptography library that would slow the start of every run.
require_libraries(ZIP libzip)
add_loadable_module(sys/zip zip.c)
target_include_directories(nnlua_zip PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(nnlua_zip PRIVATE PkgConfig::ZIP)
target_link_options(nnlua_zip PRIVATE LINKER:-z,nodelete) # which does not survive being unloaded
