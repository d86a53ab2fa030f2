-- Web servers on this machine. Each answers a path with the whole response in that file.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local LIFETIME = 120 -- seconds, should the tests die before they close it

local Server = {}
Server.__index = Server

-- Sets the response to a path, and returns its URL.
function Server:answer(path, status, headers, body)
  local lines = { "HTTP/1.0 " .. status, table.unpack(headers) }
  scratch.write(self.folder .. path, table.concat(lines, "\r\n") .. "\r\n\r\n" .. (body or ""))
  return self.url .. path
end

function Server:close()
  program.execute { "sh", "-c", 'kill "$0"', self.process }
  self.output:close()
end

local function start(scheme, folder, command)
  local line = "cd %s && echo $$ && exec timeout %d %s </dev/null 2>errors"
  local output = assert(io.popen(line:format(program.quote(folder), LIFETIME, command)))
  local process = output:read()
  local address
  repeat address = assert(output:read(), "the server did not start"):match("^ACCEPT (.*)") until address
  return setmetatable({ url = scheme .. "://" .. address, folder = folder, output = output, process = process }, Server)
end

local web = {}

-- Its fields are its `url`, and its `folder`, where the file "request" holds the last one.
function web.http()
  return start("http", scratch.folder(), program.quote(program.path:match("^.*/") .. "http_server"))
end

-- Its fields are its `url`, and the file of its `certificate`.
function web.https()
  local folder = scratch.folder()
  local status, _, errors = program.execute {
    "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key.pem", "-out", "certificate.pem",
    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", cwd = folder,
  }
  assert(status == 0, errors)
  local server = start("https", folder,
    "openssl s_server -accept 127.0.0.1:0 -HTTP -http_server_binmode -key key.pem -cert certificate.pem")
  server.certificate = folder .. "/certificate.pem"
  return server
end

return web
