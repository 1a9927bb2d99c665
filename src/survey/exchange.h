/* Messages between two cores through shared memory, as an MPI library passes them. */
#pragma once

#include "survey/team.h"

struct exchange;

struct exchange *exchange_new(void);
/* Kernels for a team of two. They return one-way messages and bytes, respectively. */
double exchange_ping_pong(void *context, size_t member);
double exchange_copy(void *context, size_t member);
