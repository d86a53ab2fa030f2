# A loadable module, because libcurl and the libraries beneath it would slow the start of every run.
require_libraries(CURL libcurl>=7.85)
add_loadable_module(sys/download download.c)
target_include_directories(nnlua_download PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(nnlua_download PRIVATE PkgConfig::CURL)
target_link_options(nnlua_download PRIVATE LINKER:-z,nodelete) # TLS libraries do not survive being unloaded
