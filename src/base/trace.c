#include "base/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_EVENTS = 1 << 19 }; /* so that a trace left on cannot take the machine's memory */

_Thread_local nl_trace *nl_current_trace;

void nl_trace_free(nl_trace *trace) {
  free(trace->events);
  *trace = (nl_trace){0};
}

int64_t nl_trace_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool grow(nl_trace *trace) {
  int64_t room = trace->room > 0 ? 2 * trace->room : 1024;
  nl_trace_event *events = room <= MOST_EVENTS ? realloc(trace->events, room * sizeof *events) : NULL;
  if (!events) return false;
  trace->events = events;
  trace->room = room;
  return true;
}

nl_trace_event *nl_trace_end(int64_t start, const char *name) {
  nl_trace *trace = nl_current_trace;
  if (!trace || start == 0) return NULL;
  int64_t end = nl_trace_clock();
  if (trace->count == trace->room && !grow(trace)) {
    trace->dropped++;
    return NULL;
  }
  nl_trace_event *event = &trace->events[trace->count++];
  *event = (nl_trace_event){.start = start, .end = end};
  NL_TRACE_APPEND(event->name, "", name);
  return event;
}

void nl_trace_append(char *field, size_t room, const char *separator, const char *text) {
  size_t used = strlen(field);
  (void)snprintf(field + used, room - used, "%s%s", used > 0 ? separator : "", text);
}
