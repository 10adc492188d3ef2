# The library with no Python in it: libtfbuf.so. docs/architecture.md orders its folders.
