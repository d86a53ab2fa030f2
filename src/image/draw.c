#include "image/image.h"
#include <math.h>

static bool covers(nl_stroke s, double x, double y) {
  double dx = s.x2 - s.x1, dy = s.y2 - s.y1, square = dx * dx + dy * dy;
  double along = square > 0 ? ((x - s.x1) * dx + (y - s.y1) * dy) / square : 0;
  along = along < 0 ? 0 : along > 1 ? 1 : along;
  x -= s.x1 + along * dx;
  y -= s.y1 + along * dy;
  return x * x + y * y <= s.radius * s.radius;
}

void nl_image_draw(const nl_image *x, nl_stroke stroke, const float *color) {
  int64_t left = (int64_t)fmax(fmin(stroke.x1, stroke.x2) - stroke.radius, 0);
  int64_t top = (int64_t)fmax(fmin(stroke.y1, stroke.y2) - stroke.radius, 0);
  int64_t right = (int64_t)fmin(fmax(stroke.x1, stroke.x2) + stroke.radius, (double)x->width - 1);
  int64_t bottom = (int64_t)fmin(fmax(stroke.y1, stroke.y2) + stroke.radius, (double)x->height - 1);
  for (int64_t y = top; y <= bottom; y++) {
    for (int64_t i = left; i <= right; i++) {
      if (!covers(stroke, (double)i, (double)y)) continue;
      for (int64_t c = 0; c < x->channels; c++) ((uint8_t *)nl_image_row(x, c, y))[i] = (uint8_t)(color[c] + 0.5);
    }
  }
}
