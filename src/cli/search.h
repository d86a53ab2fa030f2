/* search.h: Ctrl-R. libedit's own takes what is typed for a regular expression, and so cannot find "x[1] * 2". */
#ifndef NLUA_SEARCH_H
#define NLUA_SEARCH_H
#include <histedit.h>

/* Searches backwards for text as it is typed, and puts the match on the line. Returns what a key's function should. */
unsigned char nlua_search_history(EditLine *line, History *lines);

#endif
