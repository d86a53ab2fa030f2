add_executable(nnlua main.c)
target_link_libraries(nnlua PRIVATE nnlua_lua)
