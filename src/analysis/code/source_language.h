/* The language that native code was written in, so that advice can use its terms. */
#pragma once

#include "analysis/code/paths.h"

enum source_language {
	SOURCE_OTHER,
	SOURCE_C, /* or C++ */
	SOURCE_FORTRAN,
};

/* Of the path's innermost function: by its file, or else by how Fortran compilers name symbols. */
enum source_language source_language_of(const struct code_paths *tree, int32_t path);
