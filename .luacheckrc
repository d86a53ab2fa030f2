std = "lua54"
max_line_length = 120
codes = true
include_files = { "**/*.lua", ".luacheckrc" }
exclude_files = { "build*/", "runs/" }

files["tests/lua"] = { std = "+busted" }
files["tests/support"] = { std = "+busted" }
-- These only describe what C implements.
files["**/*.d.lua"] = { unused = false, unused_args = false }
