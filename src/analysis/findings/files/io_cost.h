/* Cost attribution for one rule: the I/O time that it explains, by process and by file. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/findings/files/decompression.h"
#include "analysis/findings/files/overlap.h"
#include "analysis/findings/files/used_file.h"
#include "analysis/findings/finding.h"
#include "base/units.h"

#define MOST_PATHS 5
#define SIGNIFICANT_S 0.25

/* Time that a fix would save, and the calls and bytes that are the evidence for it. */
struct io_loss {
	double calls, bytes;
	double lost_s; /* summed over threads */
	struct span time;
	unsigned operations; /* those whose callers are to be named; see callers.h */
};

struct name_ranking {
	struct ranked_name {
		uint32_t name;
		double weight;
	} items[MOST_PATHS]; /* the heaviest first; a name of 0 ends them */
	double total;
};

struct io_imbalance {
	double peers, bytes, busiest_bytes;
	uint32_t process; /* of the busiest peer */
};

struct io_cost {
	const struct file_table *table;
	const struct process_class *processes;
	double application_s; /* the wall time that costs are compared with */

	struct io_loss *losses;	    /* by process */
	struct ranked_name current; /* the file being examined */
	double *directory_weights;  /* by name */
	struct name_ranking worst_files;
	double files;
	sampled_caller_list samples; /* of the calls that it is about */

	/* Each of these is used by one rule. */
	bool is_hazard; /* results may be corrupted, so the finding is raised whatever it costs */
	bool has_image_helper;
	bool is_about_small_requests;
	enum overlap overlap;
	struct io_imbalance imbalance;
	struct decompression *decompression;
	double decompressing_s, hdf5_s; /* of the loss, and of that time */

	/* io_cost_summarize sets these. */
	struct io_loss total;
	double wall_s;
	double most_calls, most_bytes; /* of one process, other than a compiler or linker */
	struct name_ranking worst_directories;
	char *place; /* for a sentence: the worst file, or its directory if no file stands out */
};

struct io_cost io_cost_new(const struct file_table *table, const struct process_class *processes,
			   double application_s);
void io_cost_free(struct io_cost *cost);

/* Adds a loss. The calls stay available to later rules. */
void io_cost_add(struct io_cost *cost, struct file_access *access, struct io_loss entry);
/* Adds a loss with a part of an operation as its evidence, and takes that part from later rules. */
void io_cost_attribute(struct io_cost *cost, struct file_access *access, int operation,
		       struct io_load part, double lost_s);
/* The same for what large requests would save of the requests with a trait. Counts no calls. */
void io_cost_attribute_overhead(struct io_cost *cost, struct file_access *access, int direction,
				enum request_pattern pattern);
void io_cost_end_file(struct io_cost *cost);

/* Sums the losses, and gives `out` its cost, place, paths and evidence. */
void io_cost_summarize(struct io_cost *cost, struct fingerprint_finding *out);
text_list io_cost_list_paths(const struct io_cost *cost, const struct name_ranking *ranking);
/* Short and printable enough for a line of the report. */
char *io_cost_short_path(const struct io_cost *cost, uint32_t name);
/* Whether the cost is high enough to report, even if the calls are few. */
bool io_cost_is_significant(const struct io_cost *cost);
/* Every program makes some such calls as it starts, so the count is of one process, not of all. */
bool io_cost_is_beyond_start_up(const struct io_cost *cost, double fewest_calls);
