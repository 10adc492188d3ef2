# Memory that processes share: segments, the slots of pools, and tickets for messages.
