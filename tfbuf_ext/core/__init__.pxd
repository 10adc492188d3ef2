# Tensors, handles and DLPack: the Python-free base of libtfbuf.so.
