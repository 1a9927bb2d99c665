#include "analysis/sections/pipeline.h"

#include <string.h>
#include <sys/param.h>

#include "analysis/files/data_flow.h"
#include "analysis/files/listing.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"

#define MOST_EDGES 32
#define MOST_EXAMPLES 3

struct flow_edge {
	uint64_t key;
	struct data_flow sum;
	size_t files;
	uint32_t examples[MOST_EXAMPLES];
};

typedef ARRAY(struct flow_edge) edge_list;

static void add_flow(struct map *edges, const struct data_flow *flow, uint32_t name)
{
	uint64_t key = hash_name(hash_name(0, flow->writer, strlen(flow->writer)), flow->reader,
				 strlen(flow->reader));
	struct flow_edge *edge = map_obtain(edges, &key);

	if (edge->files) {
		edge->sum.write_bytes += flow->write_bytes;
		edge->sum.read_bytes += flow->read_bytes;
		edge->sum.written_ns = MIN(edge->sum.written_ns, flow->written_ns);
	} else {
		edge->sum = *flow;
	}
	if (edge->files < MOST_EXAMPLES)
		edge->examples[edge->files] = name;
	edge->files++;
}

static void collect(void *edge, void *list)
{
	array_push((edge_list *)list, *(struct flow_edge *)edge);
}

static int compare_sizes(const void *first, const void *second)
{
	const struct flow_edge *a = first, *b = second;

	return ORDER(fmax(b->sum.read_bytes, 0), fmax(a->sum.read_bytes, 0))
		       ?: ORDER(b->files, a->files) ?: ORDER(a->key, b->key);
}

static int compare_starts(const void *first, const void *second)
{
	const struct flow_edge *a = first, *b = second;

	return ORDER(a->sum.written_ns, b->sum.written_ns) ?: compare_sizes(a, b);
}

static void describe_edge(const struct file_table *table, const struct flow_edge *edge,
			  struct fingerprint_pipeline_edge *out)
{
	out->writer = text_reversible(edge->sum.writer);
	out->reader = text_reversible(edge->sum.reader);
	out->files = edge->files;
	out->write_bytes = edge->sum.write_bytes;
	out->read_bytes = edge->sum.read_bytes;
	for (size_t i = 0; i < MIN(edge->files, MOST_EXAMPLES); i++) {
		AUTO_FREE char *path = file_path(table, edge->examples[i]);

		array_push(&out->paths, {text_reversible(path)});
	}
}

void describe_pipeline(const struct file_table *table, struct fingerprint_files *out)
{
	static const struct file_query query = {.grouping = BY_CONTENT};
	CLEANUP(file_listing_free) struct file_listing listing;
	CLEANUP(map_clear) struct map edges = MAP_OF(struct flow_edge, key);
	data_flow_list flows = {0};
	edge_list kept = {0};
	size_t passed = 0;

	file_listing_gather(&listing, table, &query);
	for (struct file_group group = {0}; file_listing_next_group(&listing, &group);) {
		data_flows_find(table, group, &flows);
		passed += flows.count > 0;
		array_each (flow, &flows)
			add_flow(&edges, flow, group.members->name);
	}
	map_each(&edges, collect, &kept);
	array_sort(&kept, compare_sizes);
	kept.count = MIN(kept.count, MOST_EDGES);
	array_sort(&kept, compare_starts);
	schema_start_list(&out->pipeline);
	array_each (edge, &kept)
		describe_edge(table, edge,
			      schema_append(fingerprint_pipeline_edge, &out->pipeline));
	out->edge_count = edges.count;
	out->passed_count = passed;
	array_free(&flows);
	array_free(&kept);
}
