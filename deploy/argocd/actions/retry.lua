-- A retry sets aside only earlier verdicts, and this clock has whole seconds.
local os = require("os")
obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["poolwright.dev/retry-at"] = os.date("!%Y-%m-%dT%XZ", os.time() + 1)
return obj
