/* What is needed to go on from a profile whose recorder has gone. It takes little memory. */
#pragma once

#include "model/profile.h"

/* Has the facts, and of the largest processes that had not ended only the id, pid and size. */
struct profile *unfinished_read(const char *path, struct error *error);
