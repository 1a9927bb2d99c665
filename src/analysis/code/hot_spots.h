/*
 * The places that take the most time, as a user can act on them: the application's functions,
 * each with the library calls that it makes, and MPI calls.
 */
#pragma once

#include "analysis/code/call_sites.h"
#include "analysis/code/code_profile.h"

struct fingerprint_hot_spot_list hot_spots_list(const struct code_profile *code,
						const struct call_sites *sites);
