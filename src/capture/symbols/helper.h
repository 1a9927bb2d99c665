/* The process that reads a job's symbols and DWARF, so that a hostile file can crash only it. */
#pragma once

/* It runs as `whorl recorder` with this option. */
#define HELPER_OPTION "resolve"

/* Works through the batch on standard input. Returns the exit status. */
int helper_run(void);
