# Ops that make, rearrange or pick elements, with no arithmetic.
