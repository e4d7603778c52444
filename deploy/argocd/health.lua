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
if obj.kind == "GitSource" and obj.spec.suspend == true then
  return health("Suspended", "spec.suspend is set.")
end
if holds("Reconciling") then
  return health("Progressing", conditions.Reconciling.message)
end
if not holds("Ready") then
  return health("Progressing", conditions.Ready and conditions.Ready.message or "Waiting to be Ready.")
end

local roll = conditions.RolledOut
if roll ~= nil and roll.status ~= "True" then
  if roll.reason == "Paused" then
    return health("Suspended", roll.message)
  end
  local annotations = obj.metadata.annotations or {}
  local waits = annotations["poolwright.dev/wait-for-rollout"] == "true"
  return health(waits and "Progressing" or "Healthy", roll.message)
end
return health("Healthy", conditions.Ready.message)
