/* folders.h: where nnlua's own files are. All are found from the place of its library, so an installation can move.
 * Each is absolute, or empty if it cannot be found. */
#ifndef NL_FOLDERS_H
#define NL_FOLDERS_H

/* The folder that holds libnnlua. The loadable modules are in its subfolder nnlua. */
const char *nl_library_folder(void);
/* The folder that holds lua/, models/ and recipes/: the checkout, or PREFIX/share/nnlua. */
const char *nl_home_folder(void);

#endif
