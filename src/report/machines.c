#include "report/machines.h"

#include "base/units.h"
#include "report/page.h"

static void add_figure(struct page *page, const struct target *target, const double *figure,
		       const char *label, const char *unit)
{
	static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T"};

	if (isnan(*figure)) {
		AUTO_FREE char *padded = alloc_printf("  %-26s ", label);

		page_paragraph(page, STYLE_FAINT, padded,
			       target_reason(target, figure) ?: "unknown");
		return;
	}

	double spread = target_spread(target, figure);
	bool has_spread = !isnan(spread);
	int thousands = fmin(fmax(floor(log10(*figure * 1.0005) / 3), -3), 4);

	page_line(page, STYLE_PLAIN, "  %-26s %4.3g %s%-*s%s%s", label,
		  *figure / pow(1000, thousands), prefixes[thousands + 3],
		  has_spread ? 9 + !thousands : 0, unit, has_spread ? "+-" : "",
		  has_spread ? SHARE_TEXT(spread) : "");
}

static void add_node(struct page *page, const struct target *target)
{
	page_line(page, STYLE_STRONG, "%s: %.0f core%s, %.0f-bit vectors, %s of memory",
		  target->name, target->cores, PLURAL(target->cores), target->cpu.vector_bits,
		  BYTES_TEXT(target->memory.bytes));
	if (target->quota_cores > 0)
		page_line(page, STYLE_PLAIN, "  %-26s %4.3g cores", "CPU quota",
			  target->quota_cores);
	add_figure(page, target, &target->cpu.scalar_ops_per_s, "scalar, one core", "op/s");
	add_figure(page, target, &target->cpu.loaded_scalar_ops_per_s, "scalar per core, all busy",
		   "op/s");
	add_figure(page, target, &target->cpu.vector_flops_per_s, "vector, one core", "flop/s");
	add_figure(page, target, &target->cpu.loaded_vector_flops_per_s,
		   "vector per core, all busy", "flop/s");
	add_figure(page, target, &target->memory.core_bandwidth_bytes_per_s, "memory, one core",
		   "B/s");
	add_figure(page, target, &target->memory.bandwidth_bytes_per_s, "memory, all cores", "B/s");
	add_figure(page, target, &target->memory.latency_s, "memory latency", "s");
	add_figure(page, target, &target->shared_memory.bandwidth_bytes_per_s,
		   "bandwidth between ranks", "B/s");
	add_figure(page, target, &target->shared_memory.latency_s, "latency between ranks", "s");
	add_figure(page, target, &target->network.bandwidth_bytes_per_s, "bandwidth between nodes",
		   "B/s");
	add_figure(page, target, &target->network.latency_s, "latency between nodes", "s");
	add_figure(page, target, &target->watts, "power", "W");
}

static void add_cache(struct page *page, const struct target *target,
		      const struct target_cache *cache)
{
	page_line(page, STYLE_STRONG, "Level %.0f cache: %s", cache->level,
		  BYTES_TEXT(cache->bytes));
	add_figure(page, target, &cache->bandwidth_bytes_per_s, "read bandwidth", "B/s");
	add_figure(page, target, &cache->latency_s, "latency", "s");
}

static void add_storage(struct page *page, const struct target *target,
			const struct target_storage *storage)
{
	page_line(page, STYLE_STRONG, "Storage at %s: %s", storage->path ?: "an unknown path",
		  storage->fs_type ?: "of unknown type");
	add_figure(page, target, &storage->read_bytes_per_s, "read bandwidth", "B/s");
	add_figure(page, target, &storage->write_bytes_per_s, "write bandwidth", "B/s");
	add_figure(page, target, &storage->cached_write_bytes_per_s, "buffered writes", "B/s");
	add_figure(page, target, &storage->small_requests_per_s, "random 4 KiB reads", "calls/s");
	add_figure(page, target, &storage->metadata_calls_per_s, "metadata", "calls/s");
	add_figure(page, target, &storage->sync_s, "fsync latency", "s");
}

void report_machine(const struct target *target, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	add_node(&page, target);
	array_each (cache, &target->caches)
		add_cache(&page, target, cache);
	array_each (storage, &target->storage)
		add_storage(&page, target, storage);
	array_each (gpu, &target->gpus)
		page_line(&page, STYLE_STRONG, "GPU: %s", gpu->name ?: "unknown model");
	page_print(&page, stream);
}
