/* Tells the user's own code from the libraries that make file calls on its behalf. */
#pragma once

#include "analysis/code/paths.h"

/* The frame that asked for the file call at the end of the path. 0 if it is unknown or unnamed. */
int32_t user_frame_of(const struct code_paths *tree, int32_t path);
/* Whether it is Python code from neither the standard library nor an installed package. */
bool function_is_users_python(const struct code_function *function);
