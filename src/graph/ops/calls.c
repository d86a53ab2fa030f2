/* Ops that call out of the record. */
#include "graph/op.h"
#include "graph/ops.h"

static nl_status run_average(const nl_step *s) {
  const nl_exchange *exchange = &s->main->attr.exchange;
  NL_TRY(s->kernels->copy(&s->out, nl_operand_value(s, 0)));
  NL_TRY(exchange->sum(exchange->context, &s->out, s->node->label, s->err));
  s->node->given = true; /* a replay would be a collective that only this rank enters */
  return NL_OK;
}

static void lower_average(nl_step *step) { nl_read_operand(step, (nl_operand){.node = step->main->inputs[0]}); }

/* Each rank derives its own loss, and the results are averaged with the same weights. The weights then cancel, and the
 * gradient of an average is the average of the gradients. */
static void derive_average(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[1], nl_average_over_ranks(r, g, node->attr.exchange));
}

static const nl_op average_op = {
    .name = "average over ranks", .lower = lower_average, .run = run_average, .derive = derive_average};

nl_node *nl_average_over_ranks(nl_record *r, nl_node *x, nl_exchange exchange) {
  nl_node *share = nl_scale(r, x, exchange.weight);
  return nl_add_node(r, &average_op, x->dtype, x->shape, (nl_attributes){.exchange = exchange}, NL_INPUTS(share, x));
}

static nl_status run_notice(const nl_step *s) {
  const nl_notice *notice = &s->main->attr.notice;
  return notice->call(notice->context, notice->subject, s->err);
}

static const nl_op notice_op = {.name = "notice", .run = run_notice, .no_value = true};

nl_node *nl_notify(nl_record *r, nl_notice notice) {
  return nl_add_node(r, &notice_op, NL_F32, (nl_shape){0}, (nl_attributes){.notice = notice}, 0, NULL);
}
