# A loadable module, opened only under a launcher. Version 4 has the calls that count past 2^31.
pkg_check_modules(MPICH REQUIRED IMPORTED_TARGET mpich>=4.0)
add_library(nnlua_mpich MODULE mpich.c)
target_link_libraries(nnlua_mpich PRIVATE PkgConfig::MPICH)
set_target_properties(nnlua_mpich PROPERTIES PREFIX "" OUTPUT_NAME mpich
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules/dist)
add_dependencies(nnlua_core nnlua_mpich)
set_source_files_properties(../transport.c ../job.c TARGET_DIRECTORY nnlua_core PROPERTIES COMPILE_DEFINITIONS
  "NNLUA_MPI=\"MPICH ${MPICH_VERSION}\";NNLUA_MPI_MODULE=\"${PROJECT_BINARY_DIR}/modules/dist/mpich.so\"")
