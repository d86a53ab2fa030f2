/* interrupt.h: lets a program cut long work short. The library itself handles no signal. */
#ifndef NL_INTERRUPT_H
#define NL_INTERRUPT_H
#include "base/status.h"
#include <stdbool.h>

#define NL_INTERRUPTED "interrupted!"

/* From now on, the calling thread's work asks `is_due` now and then whether to give up. It must be quick. */
void nl_interrupt_when(bool (*is_due)(void));

/* For loops that may last seconds, where they can stop without harm. Fails with the text NL_INTERRUPTED. */
nl_status nl_check_interrupt(nl_error *err);

#endif
