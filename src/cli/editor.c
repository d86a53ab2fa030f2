#include "cli/editor.h"

#include "cli/search.h"
#include <errno.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IGNORE_LEAKS(on) ((on) ? __lsan_disable() : __lsan_enable())
#else
#define IGNORE_LEAKS(on) ((void)0)
#endif

#define EDITOR "nnlua.Editor"
enum { HISTORY_LINES = 1000 };

enum { HISTORY_PATH = 1, COMPLETER }; /* the userdata's user values; either may be nil */
enum { LITERAL = '\1' };              /* encloses the parts of a prompt that take no room */

typedef struct {
  EditLine *line;
  History *history;
  char prompt[64];
  lua_State *reader; /* during `read`, with the editor at index 1 */
} editor;

static editor *check_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  luaL_argcheck(L, self->line, 1, "the editor is closed");
  return self;
}

static editor *editor_of(EditLine *line) {
  editor *self;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static char *current_prompt(EditLine *line) { return editor_of(line)->prompt; }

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

/* Runs protected, as no error may unwind libedit. */
static int call_completer(lua_State *L) {
  const LineInfo *typed = el_line(check_editor(L)->line);
  lua_getiuservalue(L, 1, COMPLETER);
  lua_pushlstring(L, typed->buffer, typed->cursor - typed->buffer);
  lua_call(L, 1, 2);
  return 2;
}

/* Tab. The completer gets the line up to the cursor, and gives text to insert and perhaps a listing to show. */
static unsigned char complete(EditLine *line, int key) {
  (void)key;
  lua_State *L = editor_of(line)->reader;
  int top = lua_gettop(L);
  unsigned char outcome = CC_REFRESH_BEEP;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, 1);
  if (lua_pcall(L, 1, 2, 0) == LUA_OK) {
    if (lua_type(L, -2) == LUA_TSTRING && el_insertstr(line, lua_tostring(L, -2)) == 0) outcome = CC_REFRESH;
    if (lua_type(L, -1) == LUA_TSTRING && printf("\n%s\n", lua_tostring(L, -1)) > 0) outcome = CC_REDISPLAY;
  }
  lua_settop(L, top);
  return outcome;
}

static unsigned char search(EditLine *line, int key) {
  (void)key;
  return nlua_search_history(line, editor_of(line)->history);
}

static void only_wake(int signal_number) { (void)signal_number; }

static int editor_read(lua_State *L) {
  editor *self = check_editor(L);
  snprintf(self->prompt, sizeof self->prompt, "%s", luaL_checkstring(L, 2));
  luaL_argcheck(L, !self->reader, 1, "the editor is already reading");
  self->reader = L;

  struct sigaction wake = {.sa_handler = only_wake}, previous;
  sigaction(SIGINT, &wake, &previous);
  el_set(self->line, EL_PREP_TERM, 1); /* before the prompt shows, so that keys typed on seeing it are edited */
  int length;
  const char *text = el_gets(self->line, &length);
  bool cancelled = !text && length < 0 && errno == EINTR;
  el_set(self->line, EL_PREP_TERM, 0);
  sigaction(SIGINT, &previous, NULL);
  self->reader = NULL;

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

  lua_getiuservalue(L, 1, HISTORY_PATH);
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
  luaL_argcheck(L, !self->reader, 1, "the editor is reading");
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
      {"^I", "complete"},
      {"^R", "search"},
      {"^W", "ed-delete-prev-word"},
      {"\\e[1~", "ed-move-to-beg"},
      {"\\e[4~", "ed-move-to-end"},
      {"\\e[3~", "ed-delete-next-char"},
      {"\\e[1;5D", "ed-prev-word"},
      {"\\e[1;5C", "em-next-word"},
  };
  el_set(line, EL_EDITOR, "emacs");
  IGNORE_LEAKS(true); /* libedit never frees its copies of these names */
  el_set(line, EL_ADDFN, "complete", "Complete a name or path", complete);
  el_set(line, EL_ADDFN, "search", "Search the history for text", search);
  IGNORE_LEAKS(false);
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
  lua_settop(L, COMPLETER);
  editor *self = lua_newuserdatauv(L, sizeof *self, 2);
  *self = (editor){0};
  if (luaL_newmetatable(L, EDITOR)) {
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
  }
  lua_setmetatable(L, -2);
  lua_pushstring(L, path);
  lua_setiuservalue(L, -2, HISTORY_PATH);
  lua_pushvalue(L, COMPLETER);
  lua_setiuservalue(L, -2, COMPLETER);

  accept_non_ascii_text();
  self->history = load_history(path);
  if (self->history) self->line = el_init("nnlua", stdin, stdout, stderr);
  if (!self->line) return luaL_error(L, "not enough memory");
  el_set(self->line, EL_CLIENTDATA, self);
  el_set(self->line, EL_PROMPT_ESC, current_prompt, LITERAL);
  el_set(self->line, EL_HIST, history, self->history);
  el_set(self->line, EL_SIGNAL, 1); /* follows a resized window, and restores the terminal on a signal */
  bind_keys(self->line);
  return 1;
}
