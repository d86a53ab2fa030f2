# libnnlua: the core, the bindings and the public interface to them.
file(GLOB embed_sources CONFIGURE_DEPENDS *.c)
add_library(nnlua_shared SHARED ${embed_sources})
target_link_libraries(nnlua_shared PRIVATE -Wl,--whole-archive nnlua_lua nnlua_core -Wl,--no-whole-archive)
# Its threads outlive any Lua state that loaded it, and its calls to itself stay direct.
target_link_options(nnlua_shared PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                                         LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(nnlua_shared PROPERTIES OUTPUT_NAME nnlua EXPORT_NAME nnlua VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(nnlua_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/embed>)
add_dependencies(nnlua_shared nnlua_modules)

# The library finds its Lua half through the first link (src/base/folders.c). Stock Lua loads it through the second.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nnlua ${PROJECT_BINARY_DIR}/lib/lua/5.4)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/lib/nnlua/lua SYMBOLIC)
file(CREATE_LINK ../../libnnlua.so.0 ${PROJECT_BINARY_DIR}/lib/lua/5.4/nnlua.so SYMBOLIC)

# For the project's own programs, which also use Lua's interface and the library's private symbols.
add_library(nnlua_private INTERFACE)
target_link_libraries(nnlua_private INTERFACE nnlua_shared PkgConfig::LUA Threads::Threads m)
target_compile_definitions(nnlua_private INTERFACE NNLUA_VERSION="${PROJECT_VERSION}")
