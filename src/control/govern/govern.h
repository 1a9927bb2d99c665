#pragma once

#include "control/loop.h"

/* Runs `whorl govern`. */
bool govern(const struct control_options *options, struct error *error);
