# Ops that give a graph its structure: constants, checks, calls and branches.
