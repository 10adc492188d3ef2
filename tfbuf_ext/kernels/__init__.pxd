# Op definitions, shape checks and the choice of loop. Part of libtfbuf.so.
