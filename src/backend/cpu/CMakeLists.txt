# The vector kernels, compiled once for each instruction set.
target_sources(nnlua_core PRIVATE tables.c)
