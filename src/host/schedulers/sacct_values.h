/* Values as sacct writes them, for its client and for the import of its output. */
#pragma once

#include <stdbool.h>

/* The value in a list such as "cpu=8,mem=24000M,node=1", or NULL. */
char *sacct_resource_text(const char *list, const char *name);
/* "STATUS:SIGNAL", as a shell would give it. NAN if it is not valid, or if Slurm ended the job. */
double sacct_parse_exit_code(const char *text, bool *is_valid);
