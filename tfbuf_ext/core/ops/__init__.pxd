# Op definitions, attrs, the registry, and one call of a kernel.
