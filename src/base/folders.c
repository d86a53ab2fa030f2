#include "base/folders.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char library[PATH_MAX], home[PATH_MAX];

static void resolve_parent(char *folder, const char *path) {
  *(realpath(path, folder) ? strrchr(folder, '/') : folder) = '\0';
}

/* As the library is loaded, because its name may be relative to a working folder that then changes. */
__attribute__((constructor)) static void find_folders(void) {
  Dl_info self;
  if (!dladdr(library, &self)) return;
  resolve_parent(library, self.dli_fname);
  char link[PATH_MAX + 16];
  snprintf(link, sizeof link, "%s/nnlua/lua", library);
  resolve_parent(home, link);
}

const char *nl_library_folder(void) { return library; }
const char *nl_home_folder(void) { return home; }
