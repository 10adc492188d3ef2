"""The compiled half of tfbuf. Private: import `tfbuf` instead."""
