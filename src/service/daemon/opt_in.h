/* Starts a recorder, as the owner, for a process that has opted in with WHORL=1. */
#pragma once

#include "service/daemon/state.h"

struct record_sink daemon_admit_opted_in(const struct record *first,
					 const struct recording_settings *settings, void *context);
