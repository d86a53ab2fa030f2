/* shape.h: a tensor's sizes. Dimensions count from 0 in C. Rank 0 is a single number. */
#ifndef NL_SHAPE_H
#define NL_SHAPE_H
#include <stdbool.h>
#include <stdint.h>

enum { NL_MAX_RANK = 8 };

typedef struct {
  int rank;
  int64_t size[NL_MAX_RANK];
} nl_shape;

/* NL_SHAPE(n, c, h, w) */
#define NL_SHAPE(...) ((nl_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/* No size is negative, and the product of the others is small enough that no byte count or stride can overflow. */
bool nl_shape_is_valid(nl_shape shape);
int64_t nl_shape_count(nl_shape shape); /* of a valid shape */
bool nl_shape_equal(nl_shape a, nl_shape b);
/* NumPy's rule. False if the shapes do not fit. */
bool nl_shape_broadcast(nl_shape *both, nl_shape a, nl_shape b);

/* For messages: nl_shape_text(shape).text is "2x3x4", and lasts to the end of the statement. */
typedef struct {
  char text[NL_MAX_RANK * 21];
} nl_shape_string;
nl_shape_string nl_shape_text(nl_shape shape);

#endif
