# Reading files: checksums, sorted tables and ELF headers.
