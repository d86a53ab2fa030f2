local protobuf = require "sys.protobuf"

local function fields(span)
  local list = {}
  for number, value in span:fields() do
    list[#list + 1] = { number, math.type(value) and value or value:read() }
  end
  return list
end

describe("protobuf", function()
  it("writes the bytes of the format's own examples", function()
    assert.equal("\x08\x96\x01", protobuf.message():integer(1, 150):encode())
    assert.equal("\x12\x07testing", protobuf.message():string(2, "testing"):encode())
    assert.equal("\x1a\x03\x08\x96\x01", protobuf.message():message(3, protobuf.message():integer(1, 150)):encode())
    assert.equal("\x08\xfe" .. ("\xff"):rep(8) .. "\x01", protobuf.message():integer(1, -2):encode())
    assert.equal("\x0d\0\0\x80\x3f\x11\0\0\0\0\0\0\xf0\x3f", protobuf.message():float(1, 1):double(2, 1):encode())
  end)

  it("reads what it wrote", function()
    local message = protobuf.message():integer(300, math.mininteger):string(2, ""):float(3, 0.5):double(4, 2)
    assert.equal(#message:encode(), message.size)
    assert.same({ { 300, math.mininteger }, { 2, "" }, { 3, ("<f"):pack(0.5) }, { 4, ("<d"):pack(2) } },
      fields(protobuf.span(message:encode())))
    assert.same({ 3, 270, 86942 }, protobuf.span("\x03\x8e\x02\x9e\xa7\x05"):integers())
  end)

  it("writes a payload straight to a file, and finds it there by its offset", function()
    local file <close> = io.tmpfile()
    local inner = protobuf.message():payload(1, 300, function(to, check) check(to:write(("x"):rep(300))) end)
    protobuf.message():message(7, inner):integer(8, 1):write(file, assert)
    local outer = protobuf.span(file):fields()
    local _, payload = select(2, outer()):fields()()
    assert.same({ 6, 300, ("x"):rep(300) }, { payload.offset, payload.size, payload:read() })
    assert.same({ 8, 1 }, { outer() })
    assert.is_nil(outer())
  end)

  it("says where a message is damaged", function()
    for bytes, reason in pairs {
      ["\x08"] = "it is cut short at byte 1",
      ["\x12\x05abc"] = "it is cut short in the field at byte 2",
      ["\x12" .. ("\xff"):rep(9) .. "\x01"] = "it is cut short in the field at byte 11",
      ["\x08" .. ("\xff"):rep(11)] = "it is damaged at byte 1",
      ["\x08\x01\x0b"] = "it is damaged at byte 2",
      ["\0\0"] = "it is damaged at byte 0",
    } do
      assert.error(function() fields(protobuf.span(bytes)) end, "bad protocol buffer: " .. reason)
    end
  end)
end)
