# A loadable module, because libcurl and the libraries beneath it would slow the start of every run.
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
add_library(nnlua_download MODULE download.c)
target_include_directories(nnlua_download PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(nnlua_download PRIVATE PkgConfig::CURL)
target_link_options(nnlua_download PRIVATE LINKER:-z,nodelete) # TLS libraries do not survive being unloaded
set_target_properties(nnlua_download PROPERTIES PREFIX "" OUTPUT_NAME download
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules/sys)
add_dependencies(nnlua_lua nnlua_download)
