#pragma once

#include "control/loop.h"
#include "model/schema/document.h"

extern const struct value_rule govern_rules[];

/* Runs `whorl govern`. */
bool govern(const struct control_options *options, struct error *error);
