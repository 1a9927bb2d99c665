/* The node service: one set of probes for every user's recordings. */
#pragma once

#include "base/error.h"
#include "service/daemon/options.h"

/* Serves until SIGTERM or SIGINT. */
bool daemon_serve(const struct daemon_options *options, struct error *error);
