# Arithmetic: elementwise ops, reductions and matrix products.
