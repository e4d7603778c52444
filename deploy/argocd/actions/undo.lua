local os = require("os")
local status = obj.status or {}
if status.lastGoodRevision == nil then
  error("This pool has nothing to undo. `poolwright rollout history " .. obj.metadata.name .. "` lists its revisions.")
end
obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["poolwright.dev/undo"] = '{"from":"' .. status.templateHash .. '","to":"'
  .. status.lastGoodRevision .. '","at":' .. (os.time() + 1) .. '000,"now":false}'
return obj
