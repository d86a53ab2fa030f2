-- Finds the code in a page of the manual.
local blocks = {}

-- What can come before nnlua's own arguments. Commands that test, lint or benchmark are no examples.
local PROGRAMS = { "./run", "nnlua", "build/nnlua" }
local NOT_EXAMPLES = { "^test", "^lint", "^bench/", "^SCRIPT" }

-- Each fenced block: its `language`, `code` and first `line`.
function blocks.all(text)
  local found, open, number = {}, nil, 0
  for line in text:gmatch "([^\n]*)\n" do
    number = number + 1
    local language = line:match "^%s*```(%S*)"
    if language and not open then
      open = { language = language, code = "", line = number + 1 }
    elseif language then
      found[#found + 1], open = open, nil
    elseif open then
      open.code = open.code .. line .. "\n"
    end
  end
  return found
end

-- The Lua of a page as one program, each line where it is in the page. A block that starts with a file's name, as in
-- `-- mine.lua`, is that file instead.
function blocks.lua(text)
  local code, line, files = "", 1, {}
  for _, block in ipairs(blocks.all(text)) do
    local name = block.language == "lua" and block.code:match "^%-%- ([%w_/]+%.lua)[:\n]"
    if name then
      files[name] = block.code
    elseif block.language == "lua" then
      code = code .. ("\n"):rep(block.line - line) .. ";" .. block.code
      line = block.line + select(2, block.code:gsub("\n", ""))
    end
  end
  return code, files
end

-- Splits a command around the program's name, if that is nnlua's.
local function parse(text)
  local launcher, rest = text:match "^(mpiexec%S* .-%-n %d+) (.*)"
  local before, name, arguments = (rest or text):match "^()(%S+) *(.*)"
  for _, pattern in ipairs(NOT_EXAMPLES) do before = before and not arguments:find(pattern) end
  for _, program in ipairs(before and PROGRAMS or {}) do
    if name == program then
      local own, tail = arguments:match "^(.-)( +[|<>] .*)$"
      return { text = text, parallel = launcher ~= nil, arguments = own or arguments, tail = tail or "" }
    end
  end
end

-- The commands in a page's sh blocks that run nnlua: each one's `text`, `arguments`, `tail` (a pipe or redirection) and
-- whether it is `parallel`. The page's shell variables are filled in.
function blocks.commands(text)
  local commands, variables = {}, {}
  for _, block in ipairs(blocks.all(text)) do
    for line in (block.language == "sh" and block.code or ""):gsub("\\\n%s*", ""):gmatch "[^\n]+" do
      line = line:gsub("%s+# .*", ""):gsub("%$(%u+)", variables)
      local name, value = line:match "^(%u+)=(%S+)$"
      if name then variables[name] = value end
      commands[#commands + 1] = parse(line)
    end
  end
  return commands
end

return blocks
