/* What a user would call each process: the name of a script says more than its interpreter's. */
#pragma once

#include "model/profile.h"

/* Indexed by process id. The names belong to the profile. */
const char **program_names_find(const struct profile *profile);
bool program_is_interpreter(const char *program);
