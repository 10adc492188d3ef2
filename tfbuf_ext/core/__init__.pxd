# The library with no Python in it: libtfbuf.so. docs/architecture.md gives the order of its folders.
