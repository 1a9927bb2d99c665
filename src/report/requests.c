#include "report/requests.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/sizes.h"

/* A line whose figure is not known is left out, so that the job keeps its own. */
static void put(FILE *stream, const char *before, double figure, const char *after)
{
	if (!isnan(figure))
		fprintf(stream, "%s%.0f%s\n", before, figure, after);
}

static void write_slurm(const struct size_advice *job, FILE *stream)
{
	long long minutes = fmin(job->advice.time_limit_s / 60, 1e15);

	put(stream, "#SBATCH --nodes=", job->nodes, "");
	put(stream, "#SBATCH --ntasks=", job->advice.cpus / job->advice.cpus_per_task, "");
	put(stream, "#SBATCH --ntasks-per-node=", job->advice.tasks_per_node, "");
	put(stream, "#SBATCH --cpus-per-task=", job->advice.cpus_per_task, "");
	put(stream, "#SBATCH --mem=", job->advice.memory_bytes / MIB, "M");
	if (isnan(job->advice.time_limit_s))
		return;
	fputs("#SBATCH --time=", stream);
	if (minutes >= 24 * 60)
		fprintf(stream, "%lld-", minutes / (24 * 60));
	fprintf(stream, "%02lld:%02lld:00\n", minutes / 60 % 24, minutes % 60);
}

/* One chunk for each node. A chunk without CPUs or memory would get the queue's default. */
static void write_pbs(const struct size_advice *job, FILE *stream)
{
	double nodes = fmax(job->nodes, 1);
	double ranks = ceil(job->tasks / nodes);
	double cpus = either(ranks * job->advice.cpus_per_task, ceil(job->advice.cpus / nodes));
	double minutes = job->advice.time_limit_s / 60;

	if (!isnan(cpus + job->advice.memory_bytes)) {
		fprintf(stream, "#PBS -l select=%.0f:ncpus=%.0f", nodes, cpus);
		if (ranks * nodes > 1)
			fprintf(stream, ":mpiprocs=%.0f", ranks);
		fprintf(stream, ":mem=%.0fmb\n", job->advice.memory_bytes / MIB);
	}
	if (!isnan(minutes))
		fprintf(stream, "#PBS -l walltime=%02.0f:%02.0f:00\n", floor(minutes / 60),
			fmod(minutes, 60));
}

/* A selector is a regular expression inside a Groovy string. */
static void write_selector(const char *name, FILE *stream)
{
	/* Nextflow names a batch job nf-PROCESS, with _ for each colon. */
	bool is_batch_name = text_starts_with(name, "nf-");

	name += is_batch_name ? strlen("nf-") : 0;
	fputs("    withName: '", stream);
	for (const unsigned char *letter = (const unsigned char *)name; *letter; letter++) {
		if (is_batch_name && *letter == '_')
			fputs("[_:]", stream);
		else if (*letter >= 0x80 || isalnum(*letter) || strchr("_:", *letter))
			fputc(*letter, stream);
		else
			fprintf(stream, "\\\\x%02x", *letter);
	}
	fputs("' {\n", stream);
}

static void write_nextflow(const struct size_advice *job, FILE *stream)
{
	/* The settings of a named job are inside its selector's block. */
	if (job->name)
		write_selector(job->name, stream);
	put(stream, job->name ? "        cpus = " : "    cpus = ", job->advice.cpus, "");
	put(stream, job->name ? "        memory = '" : "    memory = '",
	    job->advice.memory_bytes / MIB, " MB'");
	put(stream, job->name ? "        time = '" : "    time = '", job->advice.time_limit_s / 60,
	    "m'");
	if (job->name)
		fputs("    }\n", stream);
}

/* Some executors read mem_mb as millions of bytes, so that unit is the safe one. */
static void write_snakemake(const struct size_advice *job, FILE *stream)
{
	put(stream, "    threads: ", job->advice.cpus, "");
	if (job->advice.memory_bytes > 0 || job->advice.time_limit_s > 0)
		fputs("    resources:\n", stream);
	put(stream, "        mem_mb=", ceil(job->advice.memory_bytes / 1e6), ",");
	put(stream, "        runtime=", job->advice.time_limit_s / 60, ",");
}

static const struct request_style styles[] = {
	{"slurm", "# ", "", "", write_slurm},
	{"pbs", "# ", "", "", write_pbs},
	{"nextflow", "    // ", "process {\n", "}\n", write_nextflow},
	{"snakemake", "    # ", "", "", write_snakemake},
};

const struct request_style *request_style_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(styles); i++)
		if (!strcasecmp(name, styles[i].name))
			return &styles[i];
	return NULL;
}

void report_requests(const struct size_advice_list *jobs, const struct request_style *style,
		     FILE *stream)
{
	bool has_noted_tmpfs = false;

	fputs(style->before, stream);
	array_each (job, jobs) {
		CLEANUP(page_free) struct page page = {0};

		sizes_explain(&page, job, style->comment, &has_noted_tmpfs);
		if (style->write != write_slurm && style->write != write_pbs && job->nodes > 1)
			page_line(&page, STYLE_WARNING,
				  "%sThe CPUs are a total over all nodes; the memory is per node.",
				  style->comment);

		/* Without a selector, these figures would apply to every other process too. */
		bool lacks_selector =
			style->write == write_nextflow && jobs->count > 1 && !job->name;

		if (lacks_selector)
			page_line(&page, STYLE_WARNING,
				  "%sThis job has no name for a withName selector.",
				  style->comment);
		if (job > jobs->items)
			fputc('\n', stream);
		array_each (line, &page.lines) {
			/* Groovy reads \u as an escape even in a comment. */
			for (char *slash = line->text; (slash = strchr(slash, '\\'));)
				*slash = '/';
			fprintf(stream, "%s\n", line->text);
		}
		if (!lacks_selector)
			style->write(job, stream);
	}
	fputs(style->after, stream);
}
