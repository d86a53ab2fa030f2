#include "cli/editor.h"

#include <errno.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

#define EDITOR "nnlua.Editor"
enum { HISTORY_LINES = 1000 };

/* The userdata's one user value is the path of the history file, or nil. */
typedef struct {
  EditLine *line;
  History *history;
  char prompt[64];
} editor;

static editor *check_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  luaL_argcheck(L, self->line, 1, "the editor is closed");
  return self;
}

static char *current_prompt(EditLine *line) {
  editor *self;
  el_get(line, EL_CLIENTDATA, &self);
  return self->prompt;
}

/* A file that is missing or cannot be read gives an empty history. */
static History *load_history(const char *path) {
  History *lines = history_init();
  if (!lines) return NULL;
  HistEvent event;
  history(lines, &event, H_SETSIZE, HISTORY_LINES);
  history(lines, &event, H_SETUNIQUE, 1);
  if (path) history(lines, &event, H_LOAD, path);
  return lines;
}

static void only_wake(int signal_number) { (void)signal_number; }

static int editor_read(lua_State *L) {
  editor *self = check_editor(L);
  snprintf(self->prompt, sizeof self->prompt, "%s", luaL_checkstring(L, 2));

  struct sigaction wake = {.sa_handler = only_wake}, previous;
  sigaction(SIGINT, &wake, &previous);
  el_set(self->line, EL_PREP_TERM, 1); /* before the prompt shows, so that keys typed on seeing it are edited */
  int length;
  const char *text = el_gets(self->line, &length);
  bool cancelled = !text && length < 0 && errno == EINTR;
  el_set(self->line, EL_PREP_TERM, 0);
  sigaction(SIGINT, &previous, NULL);

  if (cancelled)
    lua_pushboolean(L, false);
  else
    lua_pushstring(L, text);
  return 1;
}

/* The file is read again first, to keep what other sessions have added. */
static int editor_remember(lua_State *L) {
  editor *self = check_editor(L);
  const char *text = luaL_checkstring(L, 2);
  HistEvent event;
  history(self->history, &event, H_ENTER, text);

  lua_getiuservalue(L, 1, 1);
  const char *path = lua_tostring(L, -1);
  History *saved = path ? load_history(path) : NULL;
  if (!saved) return 0;
  history(saved, &event, H_ENTER, text);
  history(saved, &event, H_SAVE, path);
  history_end(saved);
  return 0;
}

static int editor_close(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  if (self->line) el_end(self->line);
  if (self->history) history_end(self->history);
  *self = (editor){0};
  return 0;
}

/* libedit drops what the locale cannot decode. Only LC_CTYPE changes, so numbers keep their decimal point. */
static void accept_non_ascii_text(void) {
  setlocale(LC_CTYPE, "");
  if (MB_CUR_MAX == 1) setlocale(LC_CTYPE, "C.UTF-8");
}

static void bind_keys(EditLine *line) {
  static const char *const bindings[][2] = {
      {"^I", "ed-insert"},          {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"},
      {"\\e[1~", "ed-move-to-beg"}, {"\\e[4~", "ed-move-to-end"}, {"\\e[3~", "ed-delete-next-char"},
      {"\\e[1;5D", "ed-prev-word"}, {"\\e[1;5C", "em-next-word"},
  };
  el_set(line, EL_EDITOR, "emacs");
  for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
    el_set(line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
  el_source(line, NULL); /* the user's ~/.editrc */
}

int nlua_new_editor(lua_State *L) {
  static const luaL_Reg methods[] = {{"read", editor_read},
                                     {"remember", editor_remember},
                                     {"__close", editor_close},
                                     {"__gc", editor_close},
                                     {NULL, NULL}};
  const char *path = luaL_optstring(L, 1, NULL);
  editor *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = (editor){0};
  if (luaL_newmetatable(L, EDITOR)) {
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
  }
  lua_setmetatable(L, -2);
  lua_pushstring(L, path);
  lua_setiuservalue(L, -2, 1);

  accept_non_ascii_text();
  self->history = load_history(path);
  if (self->history) self->line = el_init("nnlua", stdin, stdout, stderr);
  if (!self->line) return luaL_error(L, "not enough memory");
  el_set(self->line, EL_CLIENTDATA, self);
  el_set(self->line, EL_PROMPT, current_prompt);
  el_set(self->line, EL_HIST, history, self->history);
  el_set(self->line, EL_SIGNAL, 1); /* follows a resized window, and restores the terminal on a signal */
  bind_keys(self->line);
  return 1;
}
