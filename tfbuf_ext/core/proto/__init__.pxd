# Protobuf's wire format, and the messages for shapes and tensors.
