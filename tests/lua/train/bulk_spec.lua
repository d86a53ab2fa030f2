local Log = require "train.log"
local csv = require "sys.csv"
local image = require "image"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local train = require "train"

describe("CSV", function()
  it("keeps text as text", function()
    assert.equal('"a ""b"",\nc","007",7,0.5,,,\n', csv.line({ 'a "b",\nc', "007", 7, 0.5, 0 / 0, math.huge }, 7))
    assert.equal([["'=1+1","'+x","'-x","'@x",-1,"./=a.jpg"]] .. "\n",
      csv.line { "=1+1", "+x", "-x", "@x", -1, csv.path("=a.jpg") })
  end)
end)

it("a recipe that lists images without --data is told to give it", function()
  assert.error_matches(function() train.images.find "" end, "give their folder with --data DIR", 1, true)
end)

describe("names for outputs", function()
  it("drop the ending unless two would then be the same", function()
    local folder, names = scratch.folder(), {}
    local expected = {
      ["a.JPG"] = "a.JPG", ["a.k.png"] = "a.k", ["a.png"] = "a.png", ["b.jpg"] = "b", ["b.jpg-1.png"] = "b.jpg-1",
      ["b.jpg.png"] = "b.jpg.png", ["in.d/a.jpg"] = "in.d/a",
    }
    for name in pairs(expected) do scratch.write(folder .. "/" .. name) end
    local name_of = train.images.namer(folder .. "//")
    for _, path in ipairs(train.images.find(folder)) do names[path:sub(#folder + 2)] = name_of(path) end
    assert.same(expected, names)
  end)

  it("are cut between characters to leave room for an ending, and still differ", function()
    local folder, names = scratch.folder(), {}
    for i = 1, 2 do
      local path = scratch.write(("%s/%s%d.jpg"):format(folder, ("é"):rep(125), i))
      names[i] = train.images.namer(folder)(path)
      assert.equal(names[i], train.images.namer(path)(path))
      assert.equal(("é"):rep(95), names[i]:match("^(.*)%-%x+$"))
      image.save(("%s/%s.pose.png"):format(scratch.folder(), names[i]), torch.ByteTensor(3, 1, 1):zero())
    end
    assert.not_equal(names[1], names[2])
  end)
end)

describe("a pass in bulk", function()
  local function pass(job, count, on_add)
    local run = { log = Log(nil, true), infer = require "train.inference", options = { config = { seed = 1 } } }
    function run.setting() return 2 end
    run.bad_files = require "train.bad_files" (run)
    train.bulk.pass(run, job, count, function(add)
      for number = 1, count do
        add(tostring(number))
        if on_add then on_add(number) end
      end
    end)
  end

  local function doubled(inputs)
    local records = {}
    for i = 1, inputs:size(1) do records[i] = { value = 2 * inputs[i][1] } end
    return records
  end

  it("hands over every record in order, and never lists far ahead", function()
    local seen, ahead = 0, 0
    local function is_bad(number) return number % 7 == 0 or number <= 3 end -- the whole first batch too
    local function note(record)
      seen = seen + 1
      local expected = is_bad(seen) and { error = seen .. " is bad" } or { value = 2 * seen }
      expected.path, expected.number = tostring(seen), seen
      assert.same(expected, record)
    end
    local function load(path, number)
      return is_bad(number) and mistake.raise("%s is bad", path) or torch.Tensor { number }
    end
    local job = { load = load, batch = { size = 3 }, infer = doubled, deliver = note, reject = note }
    pass(job, 500, function(listed) ahead = math.max(ahead, listed - seen) end)
    assert.same({ 500, 191 }, { seen, ahead })
  end)

  it("does not take a fault in the code for a bad file", function()
    assert.error_matches(function() pass({ load = function() error("a slip") end, infer = doubled }, 1) end, "a slip")
  end)
end)

describe("--predict", function()
  local succeed, fail = runs.of("recipes/classify.lua")
  local top = scratch.folder()
  local photos, weights = top .. "/photos", top .. "/run/model.safetensors"
  local bad = { photos .. "/cut.jpg", photos .. "/empty.png", photos .. "/gone.jpg", photos .. "/in/text.jpg" }

  setup(function()
    local names = scratch.write(top .. "/names.txt", '=cmd()\nsay "hi", 007\n')
    local model = require("models").classifier("tiny", { classes = 2 })
    scratch.mkdir(top .. "/run")
    torch.save(weights, model:state())
    succeed { "--weights", weights, "-a", "tiny", "--classes", names, "--input-size", 8, "--export", weights }
    scratch.mkdir(photos .. "/in")
    for i = 1, 130 do image.save(("%s/%03d.jpg"):format(photos, i), torch.ByteTensor(3, 8, 8):fill(i)) end
    scratch.write(bad[1], scratch.read(photos .. "/001.jpg"):sub(1, -4))
    scratch.write(bad[2])
    lfs.link("nowhere", bad[3], true)
    scratch.write(bad[4], "not an image")
    assert(os.execute("mkfifo " .. require("sys").quote(photos .. "/pipe.jpg")))
    scratch.write(photos .. "/notes.txt")
    scratch.write(photos .. "/phone.HEIC")
    image.save(photos .. "/in/z.png", torch.ByteTensor(3, 9, 20))
  end)

  local function words(results)
    return { program.home .. "/recipes/classify.lua", "--weights", weights, "--predict", photos, "--results", results }
  end

  it("goes on past bad files, lists them and fails, on two ranks as on one", function()
    local status, out, err = program.run(words(top .. "/new/all.json"))
    assert.equal(1, status)
    assert.matches("Passing over 2 files.*phone.HEIC; convert", out)
    assert.not_matches("%%", out)
    assert.matches("\nnnlua: 4 files could not be read: [^\n]*gone.jpg and 1 more\n$", err)
    local records, failed = json.decode(scratch.read(top .. "/new/all.json")), {}
    for _, record in ipairs(records) do
      if record.error then
        failed[#failed + 1] = record.path
        assert.matches("nnlua: " .. record.error .. "\n", err, 1, true)
      end
    end
    assert.same({ 135, bad, photos .. "/in/z.png", 2 }, { #records, failed, records[135].path, #records[135].top })

    status = ranks.run(2, table.move({ "-b", 1 }, 1, 2, 8, words(top .. "/two.json"))) -- in two rounds
    assert.not_equal(0, status)
    assert.same(records, json.decode(scratch.read(top .. "/two.json")))
  end)

  it("writes CSV with a row for each image", function()
    program.run(words(top .. "/all.csv"))
    local text = scratch.read(top .. "/all.csv")
    assert.matches('^"path","class","probability","class_2","probability_2","error"\n', text)
    local row = text:match("[^\n]*/007.jpg[^\n]*")
    assert.matches([["'=cmd%(%)",0%.%d+,]], row)
    assert.matches('"say ""hi"", 007",0%.%d+,', row)
    assert.matches('\n"' .. bad[2] .. '",,,,,"cannot decode image', text, 1, true)
    assert.equal(136, select(2, text:gsub("\n", "")))
  end)

  it("passes over earlier runs' pictures under --predict ., and warns if --out is that very folder", function()
    local folder, picture = scratch.folder(), scratch.read(photos .. "/in/z.png")
    for _, name in ipairs { "/a.png", "/in/b.png" } do scratch.write(folder .. name, picture) end
    local function predict(out)
      return succeed { cwd = folder, "--weights", weights, "--predict", ".", "--out", out }
    end
    assert.not_matches("own folder", predict "runs/first")
    scratch.write(folder .. "/runs/first/drawn/a.png", picture)
    assert.matches("--out is the images' own folder", predict(folder .. "/"), 1, true)
    assert.equal(2, select(2, scratch.read(folder .. "/predictions.jsonl"):gsub("\n", "")))
  end)

  it("refuses what would lose the results, and keeps earlier ones", function()
    local kept = scratch.write(top .. "/kept.csv", "earlier")
    for problem, given in pairs {
      ["must end in .csv, .json or .jsonl"] = { "--predict", photos, "--results", top .. "/all.txt" },
      ["give it to --results"] = { "--predict", photos, "--out", top .. "/out.csv" },
      ["there are no images in"] = { "--predict", top .. "/run", "--results", kept },
    } do
      assert.matches(problem, fail { "--weights", weights, table.unpack(given) }, 1, true)
    end
    assert.equal("earlier", scratch.read(kept))
  end)
end)
