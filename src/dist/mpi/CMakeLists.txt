# A loadable module, opened only under a launcher. It is built on the MPI that MPI_C_COMPILER names, or else on MPICH if
# there is one, or else on whichever CMake finds.
option(NNLUA_MPI "Build for running on several ranks" ON)
if(NNLUA_MPI AND NOT MPI_C_COMPILER)
  pkg_check_modules(MPICH IMPORTED_TARGET mpich>=4.0)
endif()

if(NOT NNLUA_MPI)
  set(name none)
elseif(MPICH_FOUND AND NOT MPI_C_COMPILER)
  set(name "MPICH ${MPICH_VERSION}")
  set(library PkgConfig::MPICH)
else()
  set(MPI_DETERMINE_LIBRARY_VERSION ON)
  find_package(MPI 3 COMPONENTS C)
  if(NOT MPI_C_FOUND)
    message(FATAL_ERROR "There is no MPI 3 or later. Name its mpicc with -DMPI_C_COMPILER, or give -DNNLUA_MPI=OFF.")
  endif()
  string(REGEX MATCH "^[^,\n\"]+" name "${MPI_C_LIBRARY_VERSION_STRING}")
  string(REGEX REPLACE "[ \t]+(v|[Vv]ersion[ \t]*:[ \t]*)([0-9])" " \\2" name "${name}")
  set(library MPI::MPI_C)
endif()

if(NNLUA_MPI)
  add_loadable_module(dist/mpi mpi.c)
  target_link_libraries(nnlua_mpi PRIVATE ${library})
endif()
set_source_files_properties(../job.c ../launcher.c ../transport.c TARGET_DIRECTORY nnlua_core PROPERTIES
                            COMPILE_DEFINITIONS "NNLUA_MPI=\"${name}\"")
