-- Argo CD's health check for every kind of poolwright.dev. Argo CD gives it no library beyond the base one.
local function health(status, message)
  return { status = status, message = message }
end

local status = obj.status or {}
if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
  return health("Progressing", "Waiting for poolwright to see this change.")
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local function holds(name)
  return conditions[name] ~= nil and conditions[name].status == "True"
end

-- A failure outranks a pause, which must not hide it.
if holds("Stalled") then
  return health("Degraded", conditions.Stalled.message)
end
if status.undoneTo ~= nil then
  return health("Degraded", "Undone to " .. status.undoneTo .. ", so its nodes differ from Git. Revert the commit.")
end
if holds("Reconciling") then
  return health("Progressing", conditions.Reconciling.message)
end
if not holds("Ready") then
  return health("Progressing", conditions.Ready and conditions.Ready.message or "Waiting to be Ready.")
end

-- Argo CD reads a message only when the health changes, so none below counts nodes. Any health but Healthy and
-- Degraded holds up the sync and the next commit, so it is given only where a pool asks for that.
local roll = conditions.RolledOut
local annotations = obj.metadata.annotations or {}
local waits = obj.kind == "NodeTemplate" or annotations["poolwright.dev/wait-for-rollout"] == "true"
if not waits or roll == nil or roll.status == "True" then
  return health("Healthy", "Ready.")
end
if obj.kind == "NodeTemplate" then
  return health(({ Blocked = "Degraded", Paused = "Suspended" })[roll.reason] or "Progressing", roll.message)
end
local see = " See `poolwright rollout status " .. obj.metadata.name .. "`."
if roll.reason ~= "Paused" then
  return health("Progressing", "A roll is under way." .. see)
end
if obj.spec.rollout ~= nil and obj.spec.rollout.paused == true then
  return health("Degraded", "The roll is paused in Git, so only a new commit can end it." .. see)
end
return health("Suspended", "The roll is paused or frozen." .. see)
