#include "analysis/findings/files/rule.h"

#include "analysis/findings/files/origin.h"
#include "base/text.h"
#include "model/file_systems.h"

/* An interpreter's start is not the user's to change, unless slow storage makes it this long. */
#define LONGEST_START_UP_S 2.0
#define INTERPRETER_FILES                                                                          \
	NAME_LIST("*/lib*/python[23]*", "*/site-packages*", "*/dist-packages*", "*/__pycache__*",  \
		  "*/lib*/R/*", "*/R/*library*", "*/node_modules*", "*/lib*/perl*",                \
		  "*/share/perl*", "*/lib/*/perl*", "*/lib/ruby/*", "*/lib/jvm/*", "*.jar",        \
		  "*/share/julia/*", "*/.julia/*", "*/share/octave/*", "*/share/zoneinfo*",        \
		  "*/share/locale/*")

/* The more specific cause comes first, and gets the calls that both rules would claim. */
static const struct file_rule *const rules[] = {
	&fuse_image_rule,    &failed_lookups_rule, &overlapping_access_rule, &many_small_files_rule,
	&sync_storm_rule,    &reopen_loop_rule,	   &misaligned_io_rule,	     &random_io_rule,
	&low_cache_use_rule, &repeated_read_rule,  &small_io_rule,	     &metadata_storm_rule,
	&io_imbalance_rule,
};

static void examine_files(const struct file_table *table, struct io_cost *costs)
{
	/* Chains the rows of one file. 0 ends a chain, since no row comes before it. */
	AUTO_FREE uint32_t *next = alloc_zeroed(table->rows.count + 1, sizeof(*next));
	AUTO_FREE struct call_wrappers *wrappers = call_wrappers_find(table);
	struct used_file file = {.table = table, .wrappers = wrappers};

	for (size_t row = table->rows.count; row--;) {
		uint32_t first = table->rows.items[row].content;

		if (first != row) {
			next[row] = next[first];
			next[first] = row;
		}
	}
	for (size_t row = 0; row < table->rows.count; row++) {
		const struct file_row *first = &table->rows.items[row];
		const struct profile_mount *mount = table->mounts[first->name];

		/* The advice does not apply to /proc, /sys and the kernel's other interfaces. */
		if (first->content != row || (mount && !file_system_holds_data(mount->type)))
			continue;
		used_file_start(&file, first);
		for (size_t other = next[row]; other; other = next[other])
			used_file_add(&file, &table->rows.items[other]);
		for (size_t i = 0; i < COUNT_OF(rules); i++) {
			rules[i]->examine(&file, &costs[i]);
			io_cost_end_file(&costs[i]);
		}
	}
	used_file_free(&file);
}

static bool is_mostly_interpreters(const struct io_cost *cost, const struct name_ranking *ranking,
				   const char *suffix, double total)
{
	double weight = 0;

	for (size_t i = 0; i < MOST_PATHS && ranking->items[i].name; i++) {
		AUTO_FREE char *path = file_path(cost->table, ranking->items[i].name);
		AUTO_FREE char *whole = alloc_printf("%s%s", path, suffix);

		weight += text_matches_any(whole, INTERPRETER_FILES) ? ranking->items[i].weight : 0;
	}
	return weight > total / 2;
}

/* By cost, since the user's one file may be listed beside several of the interpreter's. */
static bool is_start_up(const struct io_cost *cost, const struct fingerprint_finding *finding)
{
	double listed = 0;

	for (size_t i = 0; i < MOST_PATHS; i++)
		listed += cost->worst_directories.items[i].weight;
	return finding->cost_s < LONGEST_START_UP_S &&
	       (is_mostly_interpreters(cost, &cost->worst_directories, "/", listed) ||
		is_mostly_interpreters(cost, &cost->worst_files, "", cost->worst_files.total));
}

static bool is_worth_acting_on(const struct io_cost *cost,
			       const struct fingerprint_finding *finding)
{
	return cost->is_hazard || (finding->cost_s >= NOTABLE_SHARE * cost->application_s &&
				   !is_start_up(cost, finding));
}

struct fingerprint_finding_list findings_of_files(const struct file_table *table,
						  const struct process_class *processes,
						  double application_s)
{
	struct fingerprint_finding_list findings = {0};
	struct io_cost costs[COUNT_OF(rules)];

	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		costs[i] = io_cost_new(table, processes, application_s);
		if (rules[i]->prepare)
			rules[i]->prepare(&costs[i]);
	}
	examine_files(table, costs);
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		struct io_cost *cost = &costs[i];
		AUTO_FINDING struct fingerprint_finding finding = finding_new(rules[i]->id);

		if (rules[i]->revise)
			rules[i]->revise(cost);
		io_cost_summarize(cost, &finding);
		if (cost->files && rules[i]->describe(cost, &finding) &&
		    is_worth_acting_on(cost, &finding)) {
			origin_describe(cost, &finding);
			finding_insert(&findings, &finding);
		}
		io_cost_free(cost);
	}
	return findings;
}
