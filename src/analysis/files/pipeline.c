/* The fingerprint's pipeline: the handovers of all files, summed for each pair of programs. */
#include <string.h>
#include <sys/param.h>

#include "analysis/files/handover.h"
#include "analysis/files/listing.h"
#include "analysis/study.h"
#include "base/hash.h"

#define MOST_EDGES 32
#define MOST_EXAMPLES 3

struct edge {
	uint64_t key;
	struct handover sum;
	size_t files;
	uint32_t examples[MOST_EXAMPLES];
};

typedef ARRAY(struct edge) edge_list;

static void add_handover(struct map *edges, const struct handover *handover, uint32_t name)
{
	uint64_t key = hash_name(hash_name(0, handover->writer, strlen(handover->writer)),
				 handover->reader, strlen(handover->reader));
	struct edge *edge = map_obtain(edges, &key);

	if (edge->files) {
		edge->sum.write_bytes += handover->write_bytes;
		edge->sum.read_bytes += handover->read_bytes;
		edge->sum.written_ns = MIN(edge->sum.written_ns, handover->written_ns);
	} else {
		edge->sum = *handover;
	}
	if (edge->files < MOST_EXAMPLES)
		edge->examples[edge->files] = name;
	edge->files++;
}

static void collect(void *edge, void *list)
{
	array_push((edge_list *)list, *(struct edge *)edge);
}

static int compare_weights(const void *first, const void *second)
{
	const struct edge *a = first, *b = second;

	return ORDER(fmax(b->sum.read_bytes, 0), fmax(a->sum.read_bytes, 0))
		       ?: ORDER(b->files, a->files) ?: ORDER(a->key, b->key);
}

static int compare_starts(const void *first, const void *second)
{
	const struct edge *a = first, *b = second;

	return ORDER(a->sum.written_ns, b->sum.written_ns) ?: compare_weights(a, b);
}

static json_t *edge_value(const struct file_table *table, const struct edge *edge)
{
	json_t *paths = json_array();

	for (size_t i = 0; i < MIN(edge->files, MOST_EXAMPLES); i++) {
		AUTO_FREE char *path = file_path(table, edge->examples[i]);

		json_array_append_new(paths, json_name(path));
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "writer", json_name(edge->sum.writer),
			 "reader", json_name(edge->sum.reader), "files", json_count(edge->files),
			 "write_bytes", json_count(edge->sum.write_bytes), "read_bytes",
			 json_count(edge->sum.read_bytes), "paths", paths);
}

void describe_pipeline(struct study *study)
{
	static const struct file_query query = {.grouping = BY_CONTENT};
	CLEANUP(file_listing_free) struct file_listing listing;
	CLEANUP(map_clear) struct map edges = MAP_OF(struct edge, key);
	handover_list handovers = {0};
	edge_list kept = {0};
	size_t passed = 0;
	json_t *pipeline = json_array();

	file_listing_gather(&listing, &study->files, &query);
	for (struct file_group group = {0}; file_listing_next_group(&listing, &group);) {
		handovers_find(&study->files, group, &handovers);
		passed += handovers.count > 0;
		array_each (handover, &handovers)
			add_handover(&edges, handover, group.members->name);
	}
	map_each(&edges, collect, &kept);
	array_sort(&kept, compare_weights);
	kept.count = MIN(kept.count, MOST_EDGES);
	array_sort(&kept, compare_starts);
	array_each (edge, &kept)
		json_array_append_new(pipeline, edge_value(&study->files, edge));
	legacy_set(study->fingerprint, "files.pipeline", pipeline);
	legacy_set(study->fingerprint, "files.edge_count", json_count(edges.count));
	legacy_set(study->fingerprint, "files.passed_count", json_count(passed));
	array_free(&handovers);
	array_free(&kept);
}
