#pragma once

#include "model/legacy_schema.h"

/* Every key that a fingerprint has, in the order of printing. */
extern const struct legacy_table legacy_schema;
