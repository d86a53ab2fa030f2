-- Tests ./run in a stand-in project, with stand-ins for the tools that install packages.
local lfs = require "lfs"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local function executable(path, body)
  assert.equal(0, (program.execute { "chmod", "+x", scratch.write(path, body) }))
end

local stand_ins = {
  id = 'echo "${FAKE_UID-0}"',
  sudo = 'echo "sudo $1" >>"$LOG"; exec "$@"',
  ["apt-get"] = 'echo "apt-get $*" >>"$LOG"; exit "${APT_STATUS-0}"',
  ["dpkg-query"] = 'shift 3; for p; do case " $ABSENT " in *" $p "*) ;; *) echo " $p=installed " ;; esac; done',
}

local function new_project()
  local root = scratch.folder()
  local project = { home = root .. "/my project", log = scratch.write(root .. "/log") }
  for name, body in pairs(stand_ins) do executable(root .. "/bin/" .. name, "#!/bin/sh\n" .. body) end
  executable(project.home .. "/run", scratch.read(program.home .. "/run"))
  executable(project.home .. "/source", '#!/bin/sh\nprintf "[%s]" "$PWD" "$@" "$(cat)"; exit 3')
  scratch.write(project.home .. "/CMakeLists.txt", [[
    cmake_minimum_required(VERSION 3.18)
    project(stand_in NONE)
    include(CTest)
    add_custom_command(OUTPUT built DEPENDS source VERBATIM
      COMMAND sh -c "echo build >>$LOG; sleep 0.1" COMMAND cp ${PROJECT_SOURCE_DIR}/source nnlua COMMAND touch built)
    add_custom_target(nnlua ALL DEPENDS built)
    add_test(NAME passes COMMAND true)
    add_test(NAME fails COMMAND false)]])

  function project.execute(command)
    command.env = command.env or {}
    command.env.PATH, command.env.LOG = root .. "/bin:" .. os.getenv("PATH"), project.log
    command.cwd = command.cwd or project.home
    return program.execute(command)
  end
  return project
end

describe("./run", function()
  it("builds once, from any folder, and leaves arguments, input, output and status to nnlua", function()
    local project = new_project()
    local command = { project.home .. "/run", "a b", "", "*", cwd = "/", input = "in" }
    local status, out, err = project.execute(command)
    assert.same({ 3, "[/][a b][][*][in]" }, { status, out })
    assert.matches("Generating", err)
    assert.same({ 3, out, "" }, { project.execute(command) })
    assert.equal("build\n", scratch.read(project.log))
  end)

  it("builds once when several start together", function()
    local project = new_project()
    local _, out = project.execute { "sh", "-c", "./run one & ./run two & ./run three & wait" }
    assert.equal(3, select(2, out:gsub("my project", "")))
    assert.equal("build\n", scratch.read(project.log))
  end)

  it("follows a checkout that has moved, and runs nothing stale when the build fails", function()
    local project = new_project()
    project.execute { "./run" }
    assert(os.rename(project.home, project.home .. " moved"))
    project.home = project.home .. " moved"
    assert.equal(3, (project.execute { "./run" }))

    os.remove(project.home .. "/source")
    local status, out, err = project.execute { "./run" }
    assert.same({ 1, "" }, { status, out })
    assert.matches("run: the build failed\n$", err)
  end)

  it("installs only what is missing and needed, and says which", function()
    local project = new_project()
    local absent = "lua-yaml libcurl4-openssl-dev lua-busted clang-tidy" -- the other libcurl will do
    local status, _, err = project.execute { "./run", env = { ABSENT = absent } }
    assert.equal(3, status)
    assert.matches("^run: installing lua%-yaml\n", err)
    assert.matches("^apt%-get update.*\napt%-get install[^\n]*%-remove lua%-yaml\nbuild\n$", scratch.read(project.log))
  end)

  it("uses sudo unless root, and stops if the packages cannot be had", function()
    local project = new_project()
    local status, _, err = project.execute { "./run", env = { ABSENT = "cmake", FAKE_UID = 1000, APT_STATUS = 100 } }
    assert.equal(1, status)
    assert.matches("as root, run: apt%-get install cmake\n$", err)
    assert.matches("^sudo apt%-get\n.*\nsudo env\napt%-get install", scratch.read(project.log))
    assert.is_nil(lfs.attributes(project.home .. "/build/nnlua"))
  end)

  it("passes the tests only if some ran and none failed", function()
    local project = new_project()
    assert.equal(0, (project.execute { "./run", "test", "-R", "passes" }))
    assert.not_equal(0, (project.execute { "./run", "test" }))
    assert.not_equal(0, (project.execute { "./run", "test", "-R", "absent" }))
  end)
end)
