-- Which of `poolwright rollout`'s overrides Argo CD offers for a pool.
local status = obj.status or {}
local paused = (obj.metadata.annotations or {})["poolwright.dev/paused"] == "true"
return {
  pause = { disabled = paused },
  resume = { disabled = not paused },
  retry = { disabled = false },
  undo = { disabled = status.lastGoodRevision == nil or status.observedGeneration ~= obj.metadata.generation },
}
