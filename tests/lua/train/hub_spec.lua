-- Downloads over HTTPS. download_spec.lua has the recipes' flag.
local https = require "tests.support.https"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local MODEL = "/owner/name/resolve/main/model.safetensors"

describe("a download", function()
  local file = scratch.folder() .. "/weights"
  torch.save(file, { weight = torch.Tensor { 1, 2 } })
  local weights, server = scratch.read(file), nil
  setup(function() server = https() end)
  teardown(function() server:close() end)

  local function redirect(from, to) server:answer(from, "302 Found", { "Location: " .. to }, "moved") end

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
    local place = server.url:match("://.*")
    for scheme, rest in pairs { http = place, ftp = place, file = "://" .. file } do
      redirect(MODEL, scheme .. rest)
      assert.matches(('Protocol "%s"'):format(scheme), refusal())
    end
  end)

  it("needs a certificate that is trusted", function()
    server:answer(MODEL, "200 OK", {}, weights)
    local stranger = https()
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
  end)
end)
