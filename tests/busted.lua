-- Runs busted inside nnlua: nnlua tests/busted.lua [busted's options] tests/lua/NAME_spec.lua
require "busted.runner" { standalone = false }
