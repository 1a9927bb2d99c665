/* A first site file, from Slurm's own account of its partitions. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/tool.h"
#include "deploy/files/site_mpi.h"
#include "model/schema/yaml.h"

enum field {
	FIELD_NAME,
	FIELD_NODES,
	FIELD_CPUS,
	FIELD_SOCKETS,
	FIELD_SOCKET_CORES,
	FIELD_MEBIBYTES,
	FIELD_RESOURCES,
	FIELD_TIME,
	FIELD_COUNT,
};

#define SINFO_FORMAT "--format=%P|%D|%c|%X|%Y|%m|%G|%l"
#define HEADER                                                                                     \
	"# From Slurm's sinfo. Check the runtime and mpi, and add storage, snippets and images.\n"

/* As in gpu:a100:4(S:0-1),gpu:2,mps:100. */
static double gpus_in(char *resources)
{
	double count = 0;

	for (char *item; (item = strsep(&resources, ","));) {
		item[strcspn(item, "(")] = '\0';
		if (!strncmp(item, "gpu:", strlen("gpu:")))
			count += either(quantity_count(strrchr(item, ':') + 1), 1);
	}
	return count;
}

/* A partition has a line for each kind of node. Whatever node a job gets has the least. */
static void take_line(json_t *partitions, char *line)
{
	char *fields[FIELD_COUNT];

	for (int i = 0; i < FIELD_COUNT; i++)
		fields[i] = strsep(&line, "|");
	if (!fields[FIELD_TIME] || !(quantity_count(fields[FIELD_NODES]) > 0))
		return;

	char *name = fields[FIELD_NAME], *star = strchr(name, '*');
	json_t *partition = NULL;

	name[strcspn(name, "*")] = '\0';
	each_item (known, partitions)
		partition = strcmp(json_text_at(known, "name"), name) ? partition : known;
	if (!partition) {
		partition = json_pack("{s:o}", "name", json_text(name));
		json_array_insert_new(partitions, star ? 0 : json_array_size(partitions),
				      partition);
	}

	/* A node's CPUs are its hardware threads, or its cores where the site declares it so. */
	double cores = fmin(quantity_count(fields[FIELD_CPUS]),
			    quantity_count(fields[FIELD_SOCKETS]) *
				    quantity_count(fields[FIELD_SOCKET_CORES]));
	double mebibytes = fmin(document_bytes(partition, "memory") / (1 << 20),
				quantity_number(fields[FIELD_MEBIBYTES]));

	json_object_set_new(partition, "nodes",
			    json_count(either(json_number_at(partition, "nodes"), 0) +
				       quantity_count(fields[FIELD_NODES])));
	json_object_set_new(partition, "cores",
			    json_count(fmin(json_number_at(partition, "cores"), cores)));
	/* A site that does not schedule memory gives its nodes 1 MiB. */
	if (mebibytes > 1)
		json_object_set_new(partition, "memory", json_sprintf("%.0fM", mebibytes));
	json_object_set_new(partition, "gpus",
			    json_count(fmin(json_number_at(partition, "gpus"),
					    gpus_in(fields[FIELD_RESOURCES]))));
	if (quantity_seconds(fields[FIELD_TIME], 60) > 0)
		json_object_set_new(partition, "time_limit", json_text(fields[FIELD_TIME]));
}

static void find_target(json_t *partition, const char *folder, bool surveys)
{
	char *name = (char *)json_text_at(partition, "name");
	AUTO_FREE char *self = tool_self(), *relative = alloc_printf("targets/%s.json", name);
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, relative),
		       *targets = alloc_printf("%s/targets", folder);
	char *survey[] = {"srun",
			  "--partition",
			  name,
			  "--nodes=1",
			  "--ntasks=1",
			  "--exclusive",
			  "--cpu-bind=none",
			  "--mem=0",
			  "--time=5",
			  self,
			  "survey",
			  "--quick",
			  "--quiet",
			  "--name",
			  name,
			  "-o",
			  path,
			  NULL};
	struct error error;

	if (surveys && access(path, F_OK) && file_make_folders(targets)) {
		log_progress("Surveying a node of %s.", name);
		if (!tool_run(&(struct tool){.words = survey}, &error))
			log_warning("%s has no target: %s", name, error.cause);
	}
	if (!access(path, F_OK))
		json_object_set_new(partition, "target", json_text(relative));
}

bool site_generate(const char *path, bool surveys, struct error *error)
{
	AUTO_FREE char *answer = NULL, *folder = file_folder_of(path);
	char *sinfo[] = {"sinfo", "--noheader", "--exact", SINFO_FORMAT, NULL};
	AUTO_JSON json_t *partitions = json_array();

	if (!access(path, F_OK)) {
		error_set(error, "'%s' is there already", path);
		return error_remedy(error, "Name a new file.");
	}
	if (!tool_run(&(struct tool){sinfo, .answer = &answer}, error))
		return error_remedy(error, "Run it where Slurm's commands work. For PBS or LSF, "
					   "write the file by hand.");
	for (char *rest = answer, *line; (line = strsep(&rest, "\n"));)
		take_line(partitions, line);
	each_item (partition, partitions)
		find_target(partition, folder, surveys);

	AUTO_JSON json_t *site = json_pack("{s:s, s:s, s:o*, s:O}", "scheduler", "slurm", "runtime",
					   site_installed_runtime(NULL), "mpi", site_find_mpi(),
					   "partitions", partitions);
	AUTO_FCLOSE FILE *file = fopen(path, "wxe");

	if (file && fputs(HEADER, file) >= 0 && yaml_print(site, file) && !fflush(file))
		return true;
	error_system(error, "cannot write to '%s'", path);
	return error_remedy(error, "Name a file in a folder that you may write to.");
}
