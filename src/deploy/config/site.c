#include "deploy/config/site.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/tool.h"
#include "base/units.h"
#include "deploy/config/slips.h"
#include "model/schema/define.h"
#include "model/schema/path.h"
#include "survey/inventory.h"

#include "deploy/config/site.def"

#define DEFAULT_SITE "/etc/whorl/site.yaml"
#define MOST_GPUS 64
#define SMALLEST_LIKELY_NODE_BYTES (1000.0 * MIB)
/* These describe a cluster, and not the machine that whorl runs on. Its images still work there. */
#define CLUSTER_KEYS                                                                               \
	NAME_LIST("scheduler", "partitions", "mpi", "storage", "microarchitecture",                \
		  "compiler_flags", "time_limit")

const char *const image_builder_names[BUILDER_COUNT] = {"podman", "docker"};

static const char *installed_mpi_library(void)
{
	AUTO_FREE char *launcher = tool_find("mpirun");
	const char *name = basename(launcher ?: "");

	if (strstr(name, "hydra"))
		return "mpich";
	return strstr(name, "rterun") || strstr(name, "ompi") ? "openmpi" : NULL;
}

static void add_local_storage(struct site_storage_list *storage)
{
	const char *folder = getenv("TMPDIR") ?: "/tmp";
	struct stat here, temporary;

	/* Offer the temporary folder only if it is on another file system. */
	if (!stat(".", &here) && !stat(folder, &temporary) && here.st_dev != temporary.st_dev)
		array_push(storage, {alloc_string("local"), alloc_string(folder)});
	array_push(storage, {alloc_string("memory"), alloc_string("/dev/shm")});
}

static bool describe_this_machine(struct site_partition *partition, struct target *target,
				  struct error *error)
{
	CLEANUP(machine_free) struct machine machine = {0};

	if (!machine_read(&machine, "", getpid(), error))
		return false;
	inventory_read(target, &machine);
	target->nodes = 1;
	if (schema_is_blank(site_mpi_schema(), &partition->mpi))
		text_set(&partition->mpi.library, installed_mpi_library());
	if (!partition->storage.items)
		add_local_storage(&partition->storage);
	return true;
}

static bool read_target(const struct site *site, char *const *name, struct target *target,
			struct error *error)
{
	CLEANUP(targets_free) struct target_list loaded = {0};
	AUTO_FREE char *path = document_path(&site->document, *name);
	struct error inner = {0};

	if (!targets_load_as_written(&loaded, path, &inner)) {
		document_fail(&site->document, document_line(&site->document, name), error, "%s",
			      inner.cause);
		return error_remedy(error, "%s",
				    access(path, F_OK)
					    ? "A relative path starts from the site file's folder. "
					      "`whorl survey` writes a target file."
					    : inner.remedy);
	}
	schema_copy(target_schema(), target, loaded.items);
	return true;
}

/* The added GPUs are like the target's first. */
static void set_gpu_count(struct target *target, double count)
{
	struct target_gpu_list gpus = {0};

	if (isnan(count) || count == target->gpus.count)
		return;
	schema_start_list(&gpus);
	while (gpus.count < count)
		schema_copy(target_gpu_schema(), schema_append(target_gpu, &gpus),
			    target_first_gpu(target));
	schema_clear_member(schema_find(target_schema(), "gpus").key, &target->gpus);
	target->gpus = gpus;
}

static bool describe_machine(const struct site *site, struct site_partition *partition,
			     struct target *target, struct error *error)
{
	if (partition->target ? !read_target(site, &partition->target, target, error)
			      : partition->scheduler == SCHEDULER_LOCAL &&
					!describe_this_machine(partition, target, error))
		return false;
	text_set(&target->name, partition->name ?: scheduler_kind_names[partition->scheduler]);
	if (partition->architecture)
		text_set(&target->architecture, partition->architecture);
	target->nodes = either(partition->nodes, target->nodes);
	target->cores = either(partition->cores, target->cores);
	target->memory.bytes = either(round(partition->memory), target->memory.bytes);
	target->price_per_hour = either(partition->price_per_hour, target->price_per_hour);
	target->watts = either(partition->watts, target->watts);
	set_gpu_count(target, partition->gpus > MOST_GPUS ? MOST_GPUS : partition->gpus);
	target_complete(target);
	partition->machine = target;
	return true;
}

/* A setting is a key that both tables have, other than the name. */
static void inherit_settings(const struct site *site, struct site_partition *partition)
{
	struct site_partition own = *partition, merged = own;

	schema_each_key (key, site_partition_schema()) {
		struct schema_place setting = schema_find(site_schema(), key->name);
		char *member = (char *)&merged + key->offset;
		/* `mpi: {}` is blank, but says that the site's does not apply. */
		bool is_emptied =
			key->type == SCHEMA_SECTION &&
			document_find(&site->document, (char *)partition + key->offset, key->size)
				.member;

		if (setting.key && member != (char *)&merged.name && schema_is_null(key, member) &&
		    !is_emptied)
			memcpy(member, (const char *)site + setting.offset, key->size);
	}
	schema_copy(site_partition_schema(), partition, &merged);
	schema_clear(site_partition_schema(), &own);
}

/* Other libraries exist, so an unknown name is no error. With `options`, the site has provided for
 * it. */
static void check_mpi(const struct document *document, const struct site_mpi *mpi)
{
	AUTO_FREE char *plain = site_plain_mpi_name(mpi->library ?: "");

	if (mpi->library && !mpi->options.items && strcmp(plain, "openmpi") != 0 &&
	    !text_is_in(plain, HYDRA_LIBRARIES))
		slips_warn(
			document,
			document_line(document, &mpi->library) ?: document_line(document, mpi),
			"the MPI library '%s' is not openmpi, mpich, mvapich or intelmpi, so its "
			"launcher gets no --mpi or binding options; correct the name, or set "
			"`mpi.options`",
			mpi->library);
}

/* This comes before the partitions inherit, so that each slip is reported once. */
static void warn_of_slips(const struct site *site)
{
	check_mpi(&site->document, &site->mpi);
	slips_check_gpu(&site->document, &site->gpu);
	array_each (partition, &site->partitions) {
		check_mpi(&site->document, &partition->mpi);
		slips_check_gpu(&site->document, &partition->gpu);
		slips_check_memory(&site->document, &partition->memory, SMALLEST_LIKELY_NODE_BYTES);
	}
}

/* A line that was copied from a batch script has the prefix that whorl adds itself. */
static void drop_prefixes(text_list *directives)
{
	array_each (line, directives) {
		AUTO_FREE char *first = alloc_copy(*line, strcspn(*line, " \t"));
		const char *rest = *line + strlen(first);

		rest += strspn(rest, " \t");
		if (text_is_in(first, NAME_LIST("#SBATCH", "#PBS", "#BSUB")))
			memmove(*line, rest, strlen(rest) + 1);
	}
}

static bool resolve_partitions(struct site *site, enum scheduler_kind scheduler,
			       struct error *error)
{
	if (!site->partitions.count)
		schema_append(site_partition, &site->partitions);
	while (site->machines.count < site->partitions.count)
		target_init(schema_append(target, &site->machines));
	array_each (partition, &site->partitions) {
		if (partition->name && site_partition_named(site, partition->name) != partition) {
			document_fail(&site->document, document_line(&site->document, partition),
				      error, "there are two partitions named '%s'",
				      partition->name);
			return error_remedy(error, "Keep one of them.");
		}
		inherit_settings(site, partition);
		drop_prefixes(&partition->directives);
		if (partition->scheduler == SCHEDULER_UNSET)
			partition->scheduler =
				scheduler == SCHEDULER_UNSET ? SCHEDULER_LOCAL : scheduler;
		if (!describe_machine(site, partition,
				      &site->machines.items[partition - site->partitions.items],
				      error))
			return false;
	}
	return true;
}

bool site_load(struct site *site, const char *path, enum scheduler_kind scheduler,
	       struct error *error)
{
	struct document document = {0};

	path = path ?: getenv("WHORL_SITE") ?: access(DEFAULT_SITE, F_OK) ? "" : DEFAULT_SITE;
	schema_init(site_schema(), site);

	bool is_read = !*path || (document_read(&document, path, error) &&
				  document_decode(&document, site_schema(), site, error));

	site->document = document;
	if (!is_read)
		return false;
	if (scheduler == SCHEDULER_LOCAL && site->scheduler != SCHEDULER_LOCAL &&
	    site->scheduler != SCHEDULER_UNSET)
		schema_each_key (key, site_schema())
			if (text_is_in(key->name, CLUSTER_KEYS))
				schema_clear_member(key, (char *)site + key->offset);
	warn_of_slips(site);
	return resolve_partitions(site, scheduler, error);
}

const struct site_partition *site_partition_named(const struct site *site, const char *name)
{
	array_each (partition, &site->partitions)
		if (name && partition->name && !strcmp(partition->name, name))
			return partition;
	return NULL;
}

char *site_plain_mpi_name(const char *name)
{
	char *plain = alloc_string(name), *end = plain;

	for (; *name; name++)
		if ((*name | ' ') >= 'a' && (*name | ' ') <= 'z')
			*end++ = *name | ' ';
	*end = '\0';
	return plain;
}

void site_free(struct site *site)
{
	schema_clear(site_schema(), site);
	document_free(&site->document);
	targets_free(&site->machines);
}
