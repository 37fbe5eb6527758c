-- Runs before each script. It takes away whatever reaches outside, and adds what scripts for gopher-lua count on.

dofile, loadfile, load, loadstring, module = nil, nil, nil, nil, nil
os = { time = os.time, date = os.date }
-- Standard output carries the answers.
function print() end

local error, next, rawget, sort, tostring, type = error, next, rawget, table.sort, tostring, type

local modules = { os = os, table = table, string = string, math = math }
function require(name)
  return modules[name] or error("module '" .. tostring(name) .. "' not found", 2)
end

unpack = table.unpack
function table.getn(list) return #list end
function table.maxn(list)
  local most = 0
  for key in next, list do
    if type(key) == "number" and key > most then most = key end
  end
  return most
end

if string then
  string.dump, string.gfind, math.mod = nil, string.gmatch, math.fmod
  function math.log10(number) return math.log(number, 10) end
  -- There, `format` is Go's.
  local format, gsub, verbs = string.format, string.gsub, { ["%v"] = "%s", ["%t"] = "%s" }
  function string.format(pattern, ...) return format(gsub(pattern, "%%.", verbs), ...) end
end

-- Lua's own order differs from run to run, and a message that did so would be written again and again.
local function precedes(a, b)
  local kind = type(a)
  if kind ~= type(b) then return kind < type(b) end
  return (kind == "number" or kind == "string") and a < b
end

function pairs(map)
  if type(map) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(map) .. ")", 2) end
  local keys, at = {}, 0
  for key in next, map do keys[#keys + 1] = key end
  sort(keys, precedes)
  return function()
    while at < #keys do
      at = at + 1
      local value = rawget(map, keys[at])
      if value ~= nil then return keys[at], value end
    end
  end, map, nil
end
