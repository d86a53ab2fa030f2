require_libraries(EDIT libedit)
add_executable(nnlua main.c editor.c interrupt.c quiet_blas.c search.c)
target_link_libraries(nnlua PRIVATE nnlua_private PkgConfig::EDIT)
