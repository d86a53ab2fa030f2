#include "base/interrupt.h"

static _Thread_local bool (*asked)(void);

void nl_interrupt_when(bool (*is_due)(void)) { asked = is_due; }

nl_status nl_check_interrupt(nl_error *err) {
  return asked && asked() ? nl_fail(err, NL_INVALID, NL_INTERRUPTED) : NL_OK;
}
