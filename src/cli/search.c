#include "cli/search.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

enum { CTRL_G = 7, CTRL_R = 18, DELETE = 127 };

typedef struct {
  char wanted[128];
  const char *match; /* the history's own */
  int age;           /* of the match; the newest line's is 0 */
  bool failed;
} search;

static void find(search *s, History *lines, int least_age) {
  HistEvent event;
  s->failed = true;
  for (int age = 0; s->failed && history(lines, &event, age == 0 ? H_FIRST : H_NEXT) != -1; age++) {
    if (age < least_age || !strstr(event.str, s->wanted)) continue;
    if (least_age > s->age && s->match && strcmp(event.str, s->match) == 0) continue;
    s->match = event.str;
    s->age = age;
    s->failed = false;
  }
}

static void add_character(search *s, wchar_t character) {
  char bytes[MB_LEN_MAX];
  size_t length = strlen(s->wanted);
  int count = wctomb(bytes, character);
  if (count < 1 || length + count >= sizeof s->wanted) return;
  memcpy(s->wanted + length, bytes, count);
  s->wanted[length + count] = '\0';
}

static void drop_character(search *s) {
  size_t length = strlen(s->wanted);
  while (length > 0 && (s->wanted[--length] & 0xC0) == 0x80) {
  }
  s->wanted[length] = '\0';
}

/* On one row: the terminal is told not to wrap it. */
static void show(const search *s) {
  printf("\r\33[K\33[?7l%s '%s': %s\33[?7h", s->failed ? "no match for" : "search", s->wanted,
         s->match ? s->match : "");
  (void)fflush(stdout);
}

/* Returns the key that ended the search. */
static wchar_t read_keys(search *s, EditLine *line, History *lines) {
  for (wchar_t key;;) {
    show(s);
    if (el_wgetc(line, &key) != 1) return CTRL_G; /* Ctrl-C */
    if (key == CTRL_R) {
      find(s, lines, s->match ? s->age + 1 : 0);
    } else if (key == DELETE || key == '\b') {
      drop_character(s);
      find(s, lines, 0);
    } else if (iswcntrl(key)) {
      return key;
    } else {
      add_character(s, key);
      find(s, lines, s->age);
    }
  }
}

unsigned char nlua_search_history(EditLine *line, History *lines) {
  search s = {0};
  wchar_t key = read_keys(&s, line, lines);
  printf("\r\33[K");
  if (key != CTRL_G && s.match) {
    const LineInfoW *typed = el_wline(line);
    int length = (int)(typed->lastchar - typed->buffer);
    el_cursor(line, length);
    el_deletestr(line, length);
    el_insertstr(line, s.match);
  }
  if (key != CTRL_G) el_wpush(line, (wchar_t[]){key, 0}); /* Enter runs the line, and an arrow starts to edit it */
  return CC_REDISPLAY;
}
