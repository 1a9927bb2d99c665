/* Measures TCP to a second node, on which a launcher starts whorl as the peer. */
#pragma once

#include <sys/types.h>

#include "survey/readings.h"

struct peer_process {
	pid_t launcher; /* 0 if there is none */
	int channel;	/* its standard input and output */
};

/* `launcher` is a shell command such as "ssh node2". The peer starts up in the background. */
bool network_start_peer(struct peer_process *process, const char *launcher, struct error *error);
/* If the nodes share several networks, the one with the most bandwidth is stored. */
bool network_survey(const struct peer_process *process, struct target *target, double until_s,
		    struct error *error);
void network_stop_peer(struct peer_process *process);
