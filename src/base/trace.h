/* trace.h: timed events, for the profiler. Each thread traces for itself, so loader workers stay out of a model's. */
#ifndef NL_TRACE_H
#define NL_TRACE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char name[64], fused[192], shapes[128];
  int64_t start, end; /* by nl_trace_clock */
  double flops, bytes;
} nl_trace_event;

typedef struct {
  nl_trace_event *events; /* in the order in which they ended */
  int64_t count, room;
  int64_t dropped; /* for want of memory */
} nl_trace;        /* zeroed, it is empty */

/* Where this thread's events go; NULL turns tracing off. */
extern _Thread_local nl_trace *nl_current_trace;

void nl_trace_free(nl_trace *trace);

int64_t nl_trace_clock(void); /* nanoseconds */
/* Call it before the work, and pass the result to nl_trace_end after. */
static inline int64_t nl_trace_begin(void) { return nl_current_trace ? nl_trace_clock() : 0; }
/* The new event, for the caller to describe at once; NULL unless tracing was on at both ends. */
nl_trace_event *nl_trace_end(int64_t start, const char *name);

/* Adds to one of an event's texts, after `separator` unless it is empty, as much as fits. */
#define NL_TRACE_APPEND(field, separator, text) nl_trace_append(field, sizeof(field), separator, text)
void nl_trace_append(char *field, size_t room, const char *separator, const char *text);

#endif
