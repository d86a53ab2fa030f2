/* A plain HTTP server on this machine, for tests/support/web.lua. It prints its address as `openssl s_server` does,
 * answers a path with the whole response in that file of the current folder, and keeps the last request in "request".
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void answer(int client) {
  char request[8192] = "", path[1024], response[4096];
  for (size_t length = 0; !strstr(request, "\r\n\r\n");) {
    ssize_t count = read(client, request + length, sizeof request - 1 - length);
    if (count <= 0) return;
    length += count;
  }
  FILE *record = fopen("request", "w");
  if (!record) return;
  fputs(request, record);
  fclose(record);
  FILE *file = sscanf(request, "GET /%1023s", path) == 1 ? fopen(path, "rb") : NULL;
  if (!file) return;
  for (size_t count; (count = fread(response, 1, sizeof response, file)) > 0;)
    if (write(client, response, count) < 0) break;
  fclose(file);
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 4) != 0 ||
      getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
    perror("http_server");
    return 1;
  }
  signal(SIGPIPE, SIG_IGN);
  printf("ACCEPT 127.0.0.1:%d\n", ntohs(address.sin_port));
  fflush(stdout);
  for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) answer(client);
  return 1;
}
