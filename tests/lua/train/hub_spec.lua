-- Downloads over HTTPS and HTTP. download_spec.lua has the recipes' flag.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local web = require "tests.support.web"
local zlib = require "tests.support.zlib"

local MODEL = "/owner/name/resolve/main/model.safetensors"

describe("a download", function()
  local file = scratch.folder() .. "/weights"
  torch.save(file, { weight = torch.Tensor { 1, 2 } })
  local weights, server, plain = scratch.read(file), nil, nil
  setup(function() server, plain = web.https(), web.http() end)
  teardown(function()
    server:close()
    plain:close()
  end)

  local function redirect(from, to, on) (on or server):answer(from, "302 Found", { "Location: " .. to }, "moved") end

  -- Returns what was cached, or else nil and the message.
  local function fetch(env)
    local cache = scratch.folder()
    env = env or {}
    env.HF_ENDPOINT = env.HF_ENDPOINT or server.url
    env.REQUESTS_CA_BUNDLE = env.REQUESTS_CA_BUNDLE or server.certificate
    env.NNLUA_CACHE, env.no_proxy = cache, "*"
    local status, _, errors = program.run { "-e", "require('train.hub').fetch('owner/name')", env = env }
    if status == 0 then return scratch.read(cache .. "/hub/owner/name/model.safetensors") end
    assert.same({ 1, {} }, { status, sys.list(cache .. "/hub/owner/name") }, errors)
    return nil, errors
  end

  local function refusal(env) return select(2, fetch(env)) end

  it("follows ten redirects, relative or not, but no more", function()
    server:answer("/0", "200 OK", {}, weights)
    for left = 1, 10 do redirect("/" .. left, (left % 2 == 0 and server.url .. "/" or "") .. left - 1) end
    redirect(MODEL, "/9")
    assert.equal(weights, (fetch()))
    redirect(MODEL, "/10")
    assert.matches("Maximum %(10%) redirects", refusal())
  end)

  it("is not led to HTTP, FTP or a local file", function()
    redirect(MODEL, plain:answer("/copy", "200 OK", {}, weights))
    assert.matches("redirected from HTTPS to HTTP", refusal())
    for scheme, rest in pairs { ftp = server.url:match "://.*", file = "://" .. file } do
      redirect(MODEL, scheme .. rest)
      assert.matches(('Protocol "%s"'):format(scheme), refusal())
    end
  end)

  it("is led from HTTP to HTTP or HTTPS, but not back, and not to a local file", function()
    local function through(target)
      redirect(MODEL, target, plain)
      return fetch { HF_ENDPOINT = plain.url }
    end
    local copy = plain:answer("/copy", "200 OK", {}, weights)
    assert.equal(weights, (through(copy)))
    assert.equal(weights, (through(server:answer("/copy", "200 OK", {}, weights))))
    redirect("/back", copy)
    assert.matches("redirected from HTTPS to HTTP", select(2, through(server.url .. "/back")))
    assert.matches("^GET " .. MODEL, scratch.read(plain.folder .. "/request"))
    assert.matches('Protocol "file"', select(2, through("file://" .. file)))
  end)

  it("takes its password to no other server", function()
    local other = web.http()
    finally(function() other:close() end)
    redirect(MODEL, other:answer("/copy", "200 OK", {}, weights), plain)
    assert.equal(weights, (fetch { HF_ENDPOINT = plain.url:gsub("//", "//me:secret@") }))
    assert.matches("Authorization", scratch.read(plain.folder .. "/request"))
    assert.not_matches("Authorization", scratch.read(other.folder .. "/request"))
  end)

  it("uses HTTPS for a mirror that names no scheme", function()
    server:answer(MODEL, "200 OK", {}, weights)
    assert.equal(weights, (fetch { HF_ENDPOINT = server.url:match "//(.*)" }))
  end)

  it("is unpacked if the server compresses it unasked", function()
    server:answer(MODEL, "200 OK", { "Content-Encoding: deflate" }, zlib.compress(weights))
    assert.equal(weights, (fetch()))
  end)

  it("needs a certificate that is trusted", function()
    server:answer(MODEL, "200 OK", {}, weights)
    local stranger = web.https()
    stranger:close()
    assert.matches("self.signed certificate", refusal { REQUESTS_CA_BUNDLE = stranger.certificate })
  end)

  it("is not kept if it ends early, whether or not its length was given", function()
    server:answer(MODEL, "200 OK", { "Content-Length: " .. #weights }, weights:sub(1, -4))
    assert.matches("3 bytes", refusal())
    server:answer(MODEL, "200 OK", {}, weights:sub(1, -4))
    assert.matches("not a whole safetensors file", refusal())
  end)

  it("gives the server's status, and never the password", function()
    server:answer(MODEL, "404 Not Found", {}, weights)
    local said = refusal { HF_ENDPOINT = server.url:gsub("//", "//me:secret@") }
    assert.matches(("cannot download %s%s ("):format(server.url, MODEL), said, 1, true)
    assert.matches("error: 404", said)
    assert.not_matches("secret", said)
    assert.not_matches("secret", refusal { HF_ENDPOINT = server.url:gsub(".*//", "me:secret@") })
    assert.not_matches("secret", refusal { HF_ENDPOINT = server.url:gsub("//", "//127.0.0.1:secret/x@") })
  end)
end)
