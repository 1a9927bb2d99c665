/* Reads just enough to finish a profile whose recorder has died. It takes little memory. */
#pragma once

#include "model/profile.h"

/*
 * The result has the facts, and the id, PID and size of the largest processes that were still
 * running.
 */
struct profile *unfinished_read(const char *path, struct error *error);
