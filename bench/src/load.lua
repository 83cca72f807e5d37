-- For wrk. Arguments: KEY and then orders PREFIX ITEMS LINES, buyers FILE, each METHOD PATH FILE, joins PREFIX,
-- whole FILE, or get PATH.
-- luacheck: globals init request done
local count, make = 0, nil

-- The first item is A, and the others are A1, A2 and so on.
local function item_lists(items, lines)
  local lists = {}
  for first = 0, items - 1 do
    local list = {}
    for line = 1, lines do
      local item = (first + line - 1) % items
      list[line] = '{"sku":"A' .. (item > 0 and item or "") .. '","quantity":1}'
    end
    lists[first] = '","items":[' .. table.concat(list, ",") .. "]}"
  end
  return lists
end

function init(args)
  local headers = " HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer " .. args[1] .. "\r\n"
  local head = "POST /v1/sales/s/orders" .. headers .. "Content-Type: application/json\r\nIdempotency-Key: "
  local function order(buyer, list)
    local body = '{"buyer":"' .. buyer .. list
    return head .. "key-" .. buyer .. "\r\nContent-Length: " .. #body .. "\r\n\r\n" .. body
  end

  if args[2] == "orders" then
    local prefix, items = args[3], tonumber(args[4])
    local lists = item_lists(items, tonumber(args[5]))
    make = function() return order(prefix .. count, lists[count * 7919 % items]) end
  elseif args[2] == "buyers" then
    local buyers, list = io.lines(args[3]), item_lists(1, 1)[0]
    make = function() return order(buyers(), list) end
  elseif args[2] == "each" then
    local start, rest, ids = args[3] .. " /v1/orders/", args[4] .. headers .. "\r\n", io.lines(args[5])
    make = function() return start .. ids() .. rest end
  elseif args[2] == "joins" then
    local start = "POST /v1/sales/s/pass" .. headers .. "Content-Length: "
    make = function()
      local body = '{"buyer":"' .. args[3] .. count .. '"}'
      return start .. #body .. "\r\n\r\n" .. body
    end
  elseif args[2] == "whole" then
    -- Each request follows its length, in four digits.
    local file = io.open(args[3], "rb")
    make = function() return file:read(tonumber(file:read(4) or file:seek("set") and file:read(4))) end
  else
    local get = "GET " .. args[3] .. " HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept-Encoding: gzip\r\n\r\n"
    make = function() return get end
  end
end

function request()
  count = count + 1
  return make()
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    'RESULT {"requests":%d,"seconds":%f,"refused":%d,"broken":%d,"p50_ms":%f,"p99_ms":%f}\n',
    summary.requests, summary.duration / 1e6, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
