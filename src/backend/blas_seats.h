/* blas_seats.h: who may be inside OpenBLAS. Each caller needs one of a fixed number of large buffers. OpenBLAS ends the
 * process when they run out, and spins for ever when it cannot map one. */
#ifndef NL_BLAS_SEATS_H
#define NL_BLAS_SEATS_H

/* How many threads may call at once; 0 if a memory limit leaves no room for a buffer. */
int nl_blas_seats(void);
/* Waits for a seat, if there are any. */
void nl_blas_take_seat(void);
void nl_blas_leave_seat(void);

#endif
