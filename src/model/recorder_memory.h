/* What a recorder adds to the memory of the cgroup that it shares with a job. */
#pragma once

/* It stays within this, unless WHORL_MEMORY says otherwise. */
#define RECORDER_DEFAULT_BUDGET_BYTES (64LL << 20)
/* Near the cgroup's limit it shrinks to this, and no further. */
#define RECORDER_LEAST_BYTES (24LL << 20)
