#include "nn/share.h"

#include <inttypes.h>

static nl_node *zero_rows(nl_record *r, const nl_node *like, int64_t count) {
  nl_shape shape = like->shape;
  shape.size[0] = count;
  return nl_expand(r, nl_number(r, like, 0), shape);
}

/* The average of the ranks' rows, each set among zeros and divided by its weight. So it needs no gradient of its own.
 */
nl_node *nl_rows_of_all_ranks(nl_record *r, nl_node *x, const nl_share *share) {
  if (!share->exchange.sum) return x;
  if (x->shape.rank == 0 || x->shape.size[0] != share->held)
    return nl_reject(r, "size %s does not have a row for each of this rank's %" PRId64 " samples",
                     nl_shape_text(x->shape).text, share->held);
  bool integers = !nl_dtype_is_float(x->dtype);
  nl_node *own = nl_narrow(r, integers ? nl_cast(r, x, NL_F64) : x, 0, 0, share->own);
  own = nl_div(r, own, nl_number(r, own, share->exchange.weight));
  nl_node *parts[] = {zero_rows(r, own, share->first), own,
                      zero_rows(r, own, share->total - share->first - share->own)};
  nl_node *all = nl_average_over_ranks(r, nl_cat(r, parts, 3, 0), share->exchange);
  return integers ? nl_cast(r, nl_unary(r, NL_ROUND, all), x->dtype) : all;
}
