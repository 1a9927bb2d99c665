/* Numbers in the probes' code that the loader replaces with ids of the running kernel. */
#pragma once

/* A helper with this number is bpf_rdonly_cast. */
#define PLACEHOLDER_CAST 0x7ca57001
/* A large structure that holds only an array of integers, so any offset in it may be read. */
#define PLACEHOLDER_BLOCK_TYPE 0x7ca57002
