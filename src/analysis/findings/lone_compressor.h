/* A tool that has an option for threads, and compresses on one core while others are free. */
#pragma once

#include "analysis/findings/diagnosis.h"

/* All runs of one command count together. */
struct lone_compressor {
	const struct compressing_tool *tool;
	const char *command;  /* the subcommand, or "" */
	int64_t process;      /* the run that compresses the longest; 0 if there is none */
	int64_t neighbour;    /* the process that waits for it at a pipe, or 0 */
	bool is_parallel_job; /* other steps work with several threads */
	int needed;	      /* threads */
	double alone_s, saving_s;
};

/* The one for which more threads would save the most. */
struct lone_compressor lone_compressor_find(const struct diagnosis *job);
void lone_compressor_describe(const struct diagnosis *job, const struct lone_compressor *found,
			      struct fingerprint_finding *out);
