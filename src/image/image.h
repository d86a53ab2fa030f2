/* image.h: operations on images, which have one plane for each channel. An output never overlaps its input, and has the
 * input's channels and, unless stated, its type. No image is empty. */
#ifndef NL_IMAGE_H
#define NL_IMAGE_H
#include "base/status.h"
#include "tensor/dtype.h"

/* The most pixels that a decoded or resized image may have. Pillow refuses files beyond the same number. */
enum { NL_MAX_PIXELS = 178956970 };

/* Borrowed pixels, dense within each row. */
typedef struct {
  uint8_t *data;
  nl_dtype dtype;
  int64_t channels, height, width;
  int64_t plane_stride, row_stride; /* in bytes */
} nl_image;

static inline void *nl_image_row(const nl_image *x, int64_t channel, int64_t y) {
  return x->data + channel * x->plane_stride + y * x->row_stride;
}

/* Scratch pixels from the pool, uninitialised. Free x->data with nl_free. */
nl_status nl_image_new(nl_image *x, nl_dtype dtype, int64_t channels, int64_t height, int64_t width, nl_error *err);

/* EXIF's values, each named for what makes the stored image upright. */
typedef enum {
  NL_UPRIGHT = 1,
  NL_MIRROR,
  NL_HALF_TURN,
  NL_FLIP,
  NL_TRANSPOSE, /* from here on, height and width change places */
  NL_TURN_RIGHT,
  NL_TRANSVERSE,
  NL_TURN_LEFT,
} nl_orientation;

typedef struct {
  bool right, bottom;
} nl_corner;

/* The corner of the stored image that becomes the top left one. */
nl_corner nl_first_corner(nl_orientation orientation);
void nl_image_orient(const nl_image *out, const nl_image *x, nl_orientation orientation);

/* Crops and pads: `out` shows x from (top, left) on, which may be negative, and is 0 where x has no pixel. */
void nl_image_reframe(const nl_image *out, const nl_image *x, int64_t top, int64_t left);

/* Bytes to floats: (byte / 255 - mean[c]) / deviation[c], rounded to float at each step as torchvision does. */
void nl_image_normalize(const nl_image *out, const nl_image *x, const float *mean, const float *deviation);

/* Output pixel d lies at (d + 0.5) * in / out - 0.5 in the input, whichever the filter. */
typedef enum {
  NL_ANTIALIASED, /* Pillow's bilinear filter, which widens when shrinking, with Pillow's bits */
  NL_BILINEAR,    /* the two nearest pixels on each axis, as in OpenCV */
  NL_NEAREST,
  NL_BICUBIC, /* scales with Pillow's bits too; warps read the four nearest, as in OpenCV */
} nl_filter;

/* For bytes, floats and doubles. */
nl_status nl_image_scale(const nl_image *out, const nl_image *x, nl_filter filter, nl_error *err);

typedef struct {
  double matrix[6];  /* output (x, y) shows input (m0 x + m1 y + m2, m3 x + m4 y + m5); centres are whole numbers */
  bool nearest;      /* or else bilinear, without antialiasing */
  const float *fill; /* each channel's value outside the input, 0 to 255 for bytes; NULL repeats the edge */
} nl_warp;

/* For bytes, floats and doubles. */
void nl_image_warp(const nl_image *out, const nl_image *x, const nl_warp *warp);
/* For bytes, whatever `nearest` says. The fill is rounded, and a result may be 1 from the exact one. */
nl_status nl_image_warp_bicubic(const nl_image *out, const nl_image *x, const nl_warp *warp, nl_error *err);

/* Adds to RGB bytes in OpenCV's 8-bit HSV. The hue, in units of 2 degrees, wraps; the other two stop at 0 and 255.
 * Each shift is from -255 to 255. */
void nl_image_shift_hsv(const nl_image *out, const nl_image *x, int hue, int saturation, int value);

/* Each byte becomes the greatest in a square of `size` that starts size / 2 before it on each axis. */
nl_status nl_image_dilate(const nl_image *out, const nl_image *x, int64_t size, nl_error *err);

/* The points within `radius` of a segment: a line with round ends, or a disc. */
typedef struct {
  double x1, y1, x2, y2, radius;
} nl_stroke;

/* In place: bytes whose centres lie in the stroke take their channel's `color`, from 0 to 255. */
void nl_image_draw(const nl_image *x, nl_stroke stroke, const float *color);

#endif
