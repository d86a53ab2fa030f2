-- The kinds of request that failing.h has, and a count of them that is never reached.
return { OWN = 1, LIBRARY = 2, LUA = 4, THREAD = 8, EVER = 1 << 40 }
