# Storage, handles, TF_Tensor, TF_Buffer, strides and DLPack.
