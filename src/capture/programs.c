#include "capture/programs.h"

#include <string.h>
#include <sys/param.h>

#include "base/secret.h"
#include "base/text.h"
#include "model/heap_options.h"

/* Shorter values, such as 4 or true, are not hidden: many arguments contain them by chance. */
#define MIN_SECRET_BYTES 6

/* Nothing else of an environment is stored: it may hold secrets. */
static const char *const kept_variables[] = {
	"OMPI_COMM_WORLD_RANK",
	"OMPI_COMM_WORLD_SIZE",
	"PMI_RANK",
	"PMI_SIZE",
	"PMIX_RANK",
	"PALS_RANKID",
	"ALPS_APP_PE",
	"SLURM_JOB_ID",
	"SLURM_STEP_ID",
	"SLURM_STEP_NUM_TASKS",
	"SLURM_PROCID",
	"WHORL_SERIAL",
	"OMP_NUM_THREADS",
	"OMP_PROC_BIND",
	"OMP_PLACES",
	"GOMP_CPU_AFFINITY",
	"KMP_AFFINITY",
	"OPENBLAS_NUM_THREADS",
	"MKL_NUM_THREADS",
	"BLIS_NUM_THREADS",
	"RAYON_NUM_THREADS",
	"GOMAXPROCS",
	"GOGC",
	"GOMEMLIMIT",
};

static struct words keep_variables(const struct words *environment)
{
	struct words kept = {0};

	words_each (variable, environment) {
		AUTO_FREE char *heap_options = heap_options_of(variable);

		if (heap_options)
			words_add(&kept, heap_options);
		for (size_t i = 0; i < COUNT_OF(kept_variables); i++)
			if (text_starts_with(variable, kept_variables[i]) &&
			    variable[strlen(kept_variables[i])] == '=')
				words_add(&kept, variable);
	}
	return kept;
}

/* Replaces secret values by ${NAME}, since a step may put them on a command line. */
static void hide_secrets(struct words *arguments, const struct words *environment)
{
	words_each (variable, environment) {
		const char *sign =
			text_starts_with(variable, SECRET_PREFIX) ? strchr(variable, '=') : NULL;

		if (!sign || strlen(sign + 1) < MIN_SECRET_BYTES)
			continue;

		const char *name = variable + strlen(SECRET_PREFIX);
		AUTO_FREE char *reference = alloc_printf("${%.*s}", (int)(sign - name), name);

		argz_replace(&arguments->bytes, &arguments->size, sign + 1, reference,
			     &(unsigned){0});
	}
}

static void read_facts(const struct record *record, struct process_facts *facts)
{
	const struct exec_record *exec = (const void *)record;

	if (record->type != RECORD_EXEC || record->size == sizeof(*record)) {
		process_describe(record->who.pid, facts);
		return;
	}
	*facts = (struct process_facts){
		.pid = record->who.pid,
		.program = alloc_copy(exec->program, sizeof(exec->program)),
		.arguments = words_copy(exec->words, exec->argument_bytes),
		.environment =
			words_copy(exec->words + exec->argument_bytes, exec->environment_bytes),
		.mount_namespace = exec->mount_namespace,
	};
}

struct container_position programs_describe(struct profile_process *row,
					    struct containers *containers,
					    const struct container_position *of_parent,
					    const struct record *record)
{
	CLEANUP(process_facts_free) struct process_facts facts;
	const char *tag = record->type == RECORD_EXEC && record->size > sizeof(*record)
				  ? ((const struct exec_record *)record)->container_tag
				  : NULL;

	read_facts(record, &facts);
	hide_secrets(&facts.arguments, &facts.environment);

	struct container_position position =
		containers_place(containers, of_parent, &facts, tag, row->start_ns);

	row->program = alloc_string(facts.program);
	row->arguments =
		words_copy(facts.arguments.bytes, MIN(facts.arguments.size, ARGUMENT_BYTES));
	row->environment = keep_variables(&facts.environment);
	return position;
}

void programs_inherit(struct profile_process *row, const struct profile_process *parent)
{
	row->program = alloc_string(parent->program);
	row->environment = words_copy(parent->environment.bytes, parent->environment.size);
}

enum descent programs_descent(const struct profile_process *row, const struct record *record)
{
	struct task_stat stat;

	if (row->origin == ORIGIN_FORK)
		return DESCENT_FORK;
	if (row->origin == ORIGIN_EXEC || record->type == RECORD_EXEC)
		return DESCENT_EXEC;
	return process_stat(row->pid, row->pid, &stat) && !stat.is_forked ? DESCENT_FOUND
									  : DESCENT_FOUND_FORK;
}
