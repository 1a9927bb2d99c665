/* What a recorder adds to the memory of the cgroup that it shares with a job. */
#pragma once

/* It stays within this, unless WHORL_MEMORY says otherwise. */
#define RECORDER_DEFAULT_LIMIT_BYTES (64LL << 20)
/* Near the cgroup's limit it shrinks to this, and no further. */
#define RECORDER_MIN_BYTES (28LL << 20)
/* It loads its own probes only if this much is free, which leaves some for the job. */
#define RECORDER_LOADING_BYTES (46LL << 20)
