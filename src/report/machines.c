#include "report/machines.h"

#include <string.h>

#include "base/units.h"
#include "model/legacy.h"
#include "report/page.h"

#define NUMBER(key) json_number_at(target, key)

struct shown {
	const char *key, *label, *unit;
};

static const struct shown node_figures[] = {
	{"cpu.scalar_ops_per_s", "scalar, one core", "op/s"},
	{"cpu.loaded_scalar_ops_per_s", "scalar, each of all cores", "op/s"},
	{"cpu.vector_flops_per_s", "vector, one core", "flop/s"},
	{"cpu.loaded_vector_flops_per_s", "vector, each of all cores", "flop/s"},
	{"memory.core_bandwidth_bytes_per_s", "memory, one core", "B/s"},
	{"memory.bandwidth_bytes_per_s", "memory, all cores", "B/s"},
	{"memory.latency_s", "memory latency", "s"},
	{"shared_memory.bandwidth_bytes_per_s", "between ranks", "B/s"},
	{"shared_memory.latency_s", "latency between ranks", "s"},
	{"network.bandwidth_bytes_per_s", "between nodes", "B/s"},
	{"network.latency_s", "latency between nodes", "s"},
	{"watts", "power", "W"},
	{0},
};

static const struct shown cache_figures[] = {
	{"bandwidth_bytes_per_s", "reading", "B/s"},
	{"latency_s", "latency", "s"},
	{0},
};

static const struct shown storage_figures[] = {
	{"read_bytes_per_s", "reading", "B/s"},
	{"write_bytes_per_s", "writing", "B/s"},
	{"cached_write_bytes_per_s", "writing to the page cache", "B/s"},
	{"small_requests_per_s", "small reads", "calls/s"},
	{"metadata_calls_per_s", "metadata", "calls/s"},
	{"sync_s", "one sync", "s"},
	{0},
};

static void add_figures(struct page *page, const json_t *target, const char *prefix,
			const json_t *row, const struct shown *figures)
{
	static const char *const multiples[] = {"n", "u", "m", "", "k", "M", "G", "T"};

	for (const struct shown *figure = figures; figure->key; figure++) {
		AUTO_FREE char *path = alloc_printf("%s%s", prefix, figure->key);
		const json_t *spread = json_object_get(json_object_get(target, "spread"), path);
		double value = json_number_at(row, figure->key);

		if (isnan(value)) {
			AUTO_FREE char *label = alloc_printf("  %-26s ", figure->label);

			page_paragraph(page, STYLE_FAINT, label,
				       legacy_reason(target, path) ?: "unknown");
			continue;
		}

		int thousands = fmin(fmax(floor(log10(value * 1.0005) / 3), -3), 4);

		page_line(page, STYLE_PLAIN, "  %-26s %4.3g %s%-*s%s%s", figure->label,
			  value / pow(1000, thousands), multiples[thousands + 3],
			  spread ? 9 + !thousands : 0, figure->unit, spread ? "+-" : "",
			  spread ? SHARE_TEXT(json_number_value(spread)) : "");
	}
}

void report_machine(const json_t *target, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	json_t *row;
	size_t index;

	page_line(&page, STYLE_STRONG, "%s: %.0f core%s, %.0f-bit vectors, %s of memory",
		  json_text_at(target, "name"), NUMBER("cores"), PLURAL(NUMBER("cores")),
		  NUMBER("cpu.vector_bits"), BYTES_TEXT(NUMBER("memory.bytes")));
	if (NUMBER("quota_cores") > 0)
		page_line(&page, STYLE_PLAIN, "  %-26s %4.3g cores", "CPU quota",
			  NUMBER("quota_cores"));
	add_figures(&page, target, "", target, node_figures);
	json_array_foreach (json_object_get(target, "caches"), index, row) {
		AUTO_FREE char *prefix = alloc_printf("caches[%zu].", index);

		page_line(&page, STYLE_STRONG, "Level %.0f cache: %s", json_number_at(row, "level"),
			  BYTES_TEXT(json_number_at(row, "bytes")));
		add_figures(&page, target, prefix, row, cache_figures);
	}
	json_array_foreach (json_object_get(target, "storage"), index, row) {
		AUTO_FREE char *prefix = alloc_printf("storage[%zu].", index);

		page_line(&page, STYLE_STRONG, "Storage at %s: %s", json_text_at(row, "path"),
			  json_text_at(row, "fs_type") ?: "of unknown type");
		add_figures(&page, target, prefix, row, storage_figures);
	}
	json_array_foreach (json_object_get(target, "gpus"), index, row)
		page_line(&page, STYLE_STRONG, "GPU: %s", json_text_at(row, "name"));
	page_print(&page, stream);
}
