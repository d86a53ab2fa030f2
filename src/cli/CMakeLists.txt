pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
add_executable(nnlua main.c editor.c interrupt.c search.c)
target_link_libraries(nnlua PRIVATE nnlua_private PkgConfig::EDIT)
