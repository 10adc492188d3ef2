# The C++ inner loops, which are built once for each CPU target, and the choice among those builds.
