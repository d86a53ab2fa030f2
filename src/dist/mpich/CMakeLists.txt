# A loadable module, opened only under a launcher. Version 4 has the calls that count past 2^31.
pkg_check_modules(MPICH REQUIRED IMPORTED_TARGET mpich>=4.0)
add_loadable_module(dist/mpich mpich.c)
target_link_libraries(nnlua_mpich PRIVATE PkgConfig::MPICH)
set_source_files_properties(../job.c TARGET_DIRECTORY nnlua_core PROPERTIES
                            COMPILE_DEFINITIONS "NNLUA_MPI=\"MPICH ${MPICH_VERSION}\"")
