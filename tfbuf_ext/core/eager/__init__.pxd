# Contexts, TFE_Op and the unified API.
