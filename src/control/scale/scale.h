#pragma once

#include "control/loop.h"

/* Runs `whorl scale`. The workers keep running when it ends. */
bool scale(const struct control_options *options, struct error *error);
