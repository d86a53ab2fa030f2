/* The loadable Lua module "sys.download", described in lua/sys/download.d.lua. */
#include "lua/sys/sys.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

enum { CONNECT_SECONDS = 20, STALL_SECONDS = 60, MAX_REDIRECTS = 10 };

typedef struct {
  FILE *file;
  int failure; /* errno, which libcurl does not keep */
} sink;

static size_t write_bytes(char *bytes, size_t size, size_t count, void *context) {
  sink *to = context;
  size_t written = fwrite(bytes, size, count, to->file);
  if (written < count) to->failure = errno;
  return written;
}

typedef struct {
  CURL *curl;
  bool was_secure, downgraded;
} route;

/* Runs before each request. libcurl's own list of protocols is the same for every redirect, so it cannot keep a
 * download that began with HTTP from returning to it, where no certificate vouches for the weights. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature
static int forbid_downgrade(void *context, char *server, char *client, int server_port, int client_port) {
  (void)server, (void)client, (void)server_port, (void)client_port;
  route *r = context;
  char *scheme = NULL;
  curl_easy_getinfo(r->curl, CURLINFO_SCHEME, &scheme);
  bool secure = scheme && strcasecmp(scheme, "https") == 0;
  r->downgraded = r->was_secure && !secure;
  r->was_secure = secure;
  return r->downgraded ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* Never calls Lua, so nothing can be raised while the handle is held. */
static CURLcode fetch(const char *url, sink *to, const char *ca_file, const char *ca_folder, char *reason) {
  CURL *curl = curl_easy_init();
  if (!curl) return CURLE_FAILED_INIT;
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, to);
  route r = {.curl = curl};
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, forbid_downgrade);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &r);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity"); /* also unpacks what is compressed all the same */
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "nnlua");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
  CURLcode code = curl_easy_setopt(curl, CURLOPT_URL, url);
  if (code == CURLE_OK) code = curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "https"); /* or it guesses HTTP */
  if (code == CURLE_OK) code = curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "file,http,https");
  if (code == CURLE_OK) code = curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
  if (code == CURLE_OK && ca_file) code = curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
  if (code == CURLE_OK && ca_folder) code = curl_easy_setopt(curl, CURLOPT_CAPATH, ca_folder);
  if (code == CURLE_OK) code = curl_easy_perform(curl);
  curl_easy_cleanup(curl);
  if (r.downgraded) snprintf(reason, CURL_ERROR_SIZE, "it was redirected from HTTPS to HTTP");
  return code;
}

static int download(lua_State *L) {
  const char *url = luaL_checkstring(L, 1);
  const char *ca_file = luaL_optstring(L, 3, NULL);
  const char *ca_folder = luaL_optstring(L, 4, NULL);
  char reason[CURL_ERROR_SIZE] = "";
  sink to = {.file = nlua_check_file(L, 2)};
  CURLcode code = fetch(url, &to, ca_file, ca_folder, reason);
  lua_pushboolean(L, code == CURLE_OK);
  if (code == CURLE_OK) return 1;
  lua_pushstring(L, to.failure ? strerror(to.failure) : *reason ? reason : curl_easy_strerror(code));
  lua_pushboolean(L, to.failure != 0);
  return 3;
}

int luaopen_sys_download(lua_State *L) {
  lua_pushcfunction(L, download);
  return 1;
}
