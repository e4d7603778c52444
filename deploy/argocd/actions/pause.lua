obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["poolwright.dev/paused"] = "true"
return obj
