# Plans, which are compiled from graphs, and runs of them.
