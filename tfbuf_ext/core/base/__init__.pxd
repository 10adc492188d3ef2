# Statuses, vectors, arenas, locks and threads: what every other folder needs.
