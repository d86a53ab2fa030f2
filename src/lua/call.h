/* call.h: a binding that builds ops. It is written once, on nodes. If an argument is tracked, the nodes join the record
 * of the running `forward` and the result is a handle; otherwise they get a record of their own, which runs at once. */
#ifndef NLUA_CALL_H
#define NLUA_CALL_H
#include "lua/tensor.h"

/* The registry key of the function that numbers places in the program, while anomalies are watched for. */
#define NLUA_LOCATE "nnlua.locate"

typedef struct {
  lua_State *L;
  int count; /* of arguments; the slots just past them are nil */
  nl_pass *pass;
  nl_record *r;
  int pass_index;
  bool recorded;
} nlua_call;

/* `label` is a static string that names the op in errors. Tensors inside a table argument count as arguments. */
nlua_call nlua_begin(lua_State *L, const char *label);
/* The same, but recorded whatever the arguments. Raises outside `forward`. */
nlua_call nlua_begin_recorded(lua_State *L, const char *label);

nl_node *nlua_node(nlua_call *call, int index);
nl_node *nlua_optional_node(nlua_call *call, int index);
/* A tensor, or a number: of `other`'s type, or a wider one if that cannot hold it. */
nl_node *nlua_operand(nlua_call *call, int index, const nl_node *other);

/* Each of these raises if a builder has failed, and returns how many values it pushed: 1. */
int nlua_push_result(nlua_call *call, nl_node *result);
int nlua_push_alias(nlua_call *call, nl_node *view); /* writes to it reach what it views */
/* A number; but inside `forward` a tensor of rank 0, so that no gradient is lost unseen. */
int nlua_push_number(nlua_call *call, nl_node *single);
/* Writes into the tensor at `index`, converting and broadcasting, and pushes that tensor. */
int nlua_store(nlua_call *call, int index, nl_node *value);

void nlua_check_record(nlua_call *call);

#endif
