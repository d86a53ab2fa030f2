/* message.h: a text and some tensors as one run of bytes, which says where it ends. */
#ifndef NLUA_MESSAGE_H
#define NLUA_MESSAGE_H
#include "lua/binding.h"

/* Pushes the byte tensor that holds the string at `first` and the tensors from there to the top of the stack. */
const nl_tensor *nlua_push_packed(lua_State *L, int first);
/* Pushes an array with {text = text, tensor, ...} for each of the messages that lie end to end in `bytes`. */
void nlua_push_unpacked(lua_State *L, const nl_tensor *bytes);

#endif
