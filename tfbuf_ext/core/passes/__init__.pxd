# The exact passes, which change no elementwise result. They edit a graph in place.
