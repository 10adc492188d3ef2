# The one graph, and its import and export as a FunctionDef.
