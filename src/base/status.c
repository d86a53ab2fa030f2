#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void nl_error_set(nl_error *err, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(err->text, sizeof err->text, format, arguments); /* a long message is cut short */
  va_end(arguments);
}
