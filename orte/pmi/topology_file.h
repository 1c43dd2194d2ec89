/* This host's topology as a file, which spares each MPICH rank its own discovery. */
#pragma once

/* Writes it on first use, in the process's folder. NULL on failure; ranks then do without. */
const char *topology_file_get(const char *tmpdir);
