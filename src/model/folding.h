/*
 * Reads a profile that has too many paths for the available memory, by folding some as a recorder
 * would.
 */
#pragma once

#include "model/profile.h"

/*
 * Keeps the first names, and later ones with much use. The rest are folded into their directories,
 * with exact totals. The profile has the fact `read_folded` if any were.
 */
struct profile *folding_read(const char *path, size_t max_names, struct error *error);
