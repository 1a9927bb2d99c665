#include "report/digest_text.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"
#include "model/job_names.h"
#include "plan/remedy.h"
#include "report/page.h"
#include "report/requests.h"

#define LONGEST_NAME 40
#define LONGEST_PROSE 600
#define MOST_FINDINGS 2
/* Advice above this share of a request is not worth a change to the script. */
#define NOTABLE_REDUCTION 0.75
#define FEWEST_BUSY_CPUS 0.05
#define INDENT "   "
/* These notes of `whorl size` are about figures that a digest does not show. */
#define UNSHOWN_NOTES NAME_LIST("peak-bounded", "page-cache")
#define CPU_NOTES NAME_LIST("one-task", "mean-cpus", "tasks-unknown", "gpu-job", "oversubscribed")

struct letter {
	struct page page;
	struct text_index notes; /* each is given once */
};

const char *digest_hours(char *text, double hours)
{
	if (hours >= 10)
		return units_count(text, round(hours));
	snprintf(text, UNITS_TEXT_BYTES, "%.*f",
		 hours > 0 ? (int)fmin(1 - floor(log10(hours)), 6) : 0, hours);
	return text;
}

/* Users' text cannot start a line of its own. */
__attribute__((format(printf, 3, 4))) static void say(struct letter *letter, const char *label,
						      const char *format, ...)
{
	char raw[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	AUTO_FREE char *text = text_printable(raw, LONGEST_PROSE);

	page_paragraph(&letter->page, STYLE_PLAIN, label, text);
}

static void add_line(struct letter *letter, const char *line)
{
	page_whole_line(&letter->page, STYLE_PLAIN, line);
}

static char *title_of(const struct job_row *job)
{
	bool is_named = job->name && (!job_name_is_generic(job->name) || job_is_interactive(job));

	return text_abridged(is_named ? job->name : job->program ?: job->name ?: "no name",
			     LONGEST_NAME);
}

char *digest_subject(const struct digest *digest)
{
	const struct digest_item *first = digest->items.items;
	AUTO_FREE char *title = title_of(&first->worst);
	bool is_most = 2 * first->totals.idle_core_hours > digest->totals.idle_core_hours;

	return alloc_printf("Your jobs left %s core-hours idle, %s in \"%s\"",
			    HOURS_TEXT(digest->totals.idle_core_hours),
			    is_most ? "mostly" : "partly", title);
}

static const char *ending_of(const struct job_row *job)
{
	static const char *const endings[][2] = {
		{"timed-out", " It reached its time limit."},
		{"out-of-memory", " It ran out of memory."},
		{"failed", " It failed."},
		{"cancelled", " It was cancelled."},
	};

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (!strcmp(job->state ?: "", endings[i][0]))
			return text_is_in(job->scheduler_state,
					  NAME_LIST("REQUEUED", "PREEMPTED", "NODE_FAIL"))
				       ? " The scheduler stopped it."
				       : endings[i][1];
	return "";
}

static double busy_cpus(const struct job_row *job)
{
	return job->cpus * (1 - job->idle_core_hours / job->core_hours);
}

static void add_figures(struct letter *letter, const struct digest_item *item)
{
	const struct job_row *job = &item->worst;
	double busy = busy_cpus(job);
	AUTO_FREE char *id = text_printable(job->id ?: job->started_at, LONGEST_NAME);
	AUTO_FREE char *use = busy >= FEWEST_BUSY_CPUS ? alloc_printf("%.1f busy on average", busy)
						       : alloc_string("almost none busy");

	if (job->cpus == 1 && busy < FEWEST_BUSY_CPUS)
		text_set(&use, "it almost wholly idle");
	say(letter, INDENT, "%s %s%s%s held %s CPU%s for %s, and kept %s.%s",
	    item->totals.jobs > 1 ? "The worst, job" : "Job", job->id ? "" : "of ", id,
	    item->totals.jobs > 1 ? "," : "", COUNT_TEXT(job->cpus), PLURAL(job->cpus),
	    SECONDS_TEXT(job->wall_s), use, ending_of(job));
}

static void add_verdict(struct letter *letter, const struct job_row *job)
{
	static const char *const causes[][2] = {
		{"io", "Its threads spent more time waiting for files than on anything else."},
		{"communication",
		 "Its threads spent more time communicating than on anything else."},
		{"synchronization", "Its threads spent more time waiting for each other than on "
				    "anything else."},
		{"gpu", "Its threads spent more time waiting for the GPU than on anything else."},
		{"idle", "Its threads spent more time asleep than on anything else."},
		{"cpu_wait", "Its threads queued for some CPUs while others were idle. Check how "
			     "they are bound."},
	};

	for (size_t i = 0; i < COUNT_OF(causes); i++)
		if (!strcmp(job->bound ?: "", causes[i][0])) {
			say(letter, INDENT, "%s", causes[i][1]);
			return;
		}
	if (job->bound && job->cpus > 1)
		say(letter, INDENT, "It ran too few threads or ranks to keep that many CPUs busy.");
	else if (!(job->profiles > 0))
		say(letter, INDENT,
		    "It has no profile, so these figures are from Slurm's accounting, and the "
		    "cause "
		    "is not known.");
}

/* Returns whether one of the variables changes how many CPUs the job can use. */
static bool add_variables(struct letter *letter, const struct job_finding *finding)
{
	bool moves_threads = false;

	if (!remedy_is_offered(&(struct fingerprint_finding){.change = finding->change}))
		return false;
	add_line(letter, "");
	array_each (variable, &finding->change.environment) {
		AUTO_FREE char *value = text_shell_word(variable->value);
		AUTO_FREE char *line = alloc_printf("export %s=%s", variable->name, value);

		add_line(letter, line);
		moves_threads |=
			remedy_is_thread_count(variable->name) ||
			text_is_in(variable->name, NAME_LIST("OMP_PROC_BIND", "KMP_AFFINITY"));
	}
	return moves_threads;
}

static bool add_causes(struct letter *letter, const struct job_row *job)
{
	size_t shown = 0;
	bool moves_threads = false;

	array_each (finding, &job->findings) {
		/* That one would repeat the figures and the request, from only one run. */
		if (text_is_in(finding->id, NAME_LIST("idle-cores")) || shown++ >= MOST_FINDINGS)
			continue;

		AUTO_FREE char *text =
			alloc_printf("%s%s%s", finding->summary ?: "", finding->advice ? " " : "",
				     finding->advice ?: "");

		/* Advice may end in a command on a line of its own. */
		for (char *end = text; (end = strchr(end, '\n'));)
			*end = ' ';
		add_line(letter, "");
		say(letter, INDENT, "%s", text);
		moves_threads |= add_variables(letter, finding);
	}
	if (!shown)
		add_verdict(letter, job);
	return moves_threads;
}

static bool is_notable(double advice, double request)
{
	return advice < NOTABLE_REDUCTION * request;
}

static void add_directives(struct letter *letter, const struct size_advice *advice)
{
	AUTO_FREE char *lines = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&lines, &size));

	request_style_find("slurm")->write(advice, stream);
	fclose(stream);
	add_line(letter, "");
	for (char *rest = lines; rest && *rest;)
		add_line(letter, strsep(&rest, "\n"));
}

static void add_notes(struct letter *letter, const struct size_advice *advice, bool keeps_cpus)
{
	bool is_first = true;

	array_each (note, &advice->notes) {
		size_t known = letter->notes.count;

		if (text_is_in(note->id, UNSHOWN_NOTES) ||
		    (keeps_cpus && text_is_in(note->id, CPU_NOTES)) ||
		    text_index_add(&letter->notes, note->id) < known)
			continue;
		if (is_first)
			add_line(letter, "");
		say(letter, INDENT "- ", "%s", note->text);
		is_first = false;
	}
}

static void add_request(struct letter *letter, const struct digest_item *item, bool keeps_cpus)
{
	struct size_advice advice = item->advice;
	const struct job_row *job = &item->worst;

	if (keeps_cpus)
		advice.advice.cpus = advice.advice.cpus_per_task = NAN;
	if (isnan(advice.advice.cpus_per_task))
		advice.nodes = advice.advice.tasks_per_node = NAN;

	bool needs_fewer = advice.advice.cpus < job->cpus;
	bool lacks_tasks = needs_fewer && isnan(advice.advice.cpus_per_task);
	bool has_lines = (needs_fewer && !lacks_tasks) ||
			 is_notable(advice.advice.memory_bytes, job->requested_bytes) ||
			 is_notable(advice.advice.time_limit_s, job->time_limit_s) ||
			 advice.advice.memory_bytes > job->requested_bytes ||
			 advice.advice.time_limit_s > job->time_limit_s;

	if (lacks_tasks || has_lines)
		add_line(letter, "");
	if (lacks_tasks)
		say(letter, INDENT, "%s CPUs in all should be enough.",
		    COUNT_TEXT(advice.advice.cpus));
	if (has_lines) {
		say(letter, INDENT, "For the same work, put these lines in place of yours%s:",
		    isnan(advice.advice.memory_bytes) ? "" : " and of any --mem-per-cpu");
		add_directives(letter, &advice);
	}
	if (lacks_tasks || has_lines || notes_have(&advice.notes, "none-finished"))
		add_notes(letter, &advice, keeps_cpus);
}

static void add_item(struct letter *letter, const struct digest_item *item, size_t number)
{
	const struct job_row *job = &item->worst;
	AUTO_FREE char *title = title_of(job), *label = alloc_printf("%zu. ", number);

	add_line(letter, "");
	say(letter, label, "\"%s\": %s idle core-hours in %s job%s", title,
	    HOURS_TEXT(item->totals.idle_core_hours), COUNT_TEXT(item->totals.jobs),
	    PLURAL(item->totals.jobs));
	add_line(letter, "");
	add_figures(letter, item);
	if (job_is_interactive(job)) {
		say(letter, INDENT,
		    "%s An interactive session holds its CPUs until it ends, whether or not you "
		    "use "
		    "them. Type `exit` when you are done, and give salloc or srun a shorter "
		    "--time%s.",
		    job->steps == 0 ? "No step was ever started in this allocation."
				    : "It seems to have been a shell.",
		    job->cpus > 1 ? " and fewer CPUs" : "");
		return;
	}

	bool moves_threads = add_causes(letter, job);

	/* `whorl size` would double the limit, and so the waste. */
	if (text_is_in(job->state, NAME_LIST("timed-out")) &&
	    text_is_in(job->bound, NAME_LIST("idle")) && busy_cpus(job) < FEWEST_BUSY_CPUS)
		say(letter, INDENT, "Find out what it was waiting for before you raise the limit.");
	else
		add_request(letter, item, moves_threads);
}

static void add_commands(struct letter *letter, const struct digest *digest, const char *folder)
{
	AUTO_FREE char *place = text_shell_word(folder);
	AUTO_FREE char *list = alloc_printf(INDENT "whorl jobs %s --sort waste", place);

	add_line(letter, "");
	add_line(letter, "To see more:");
	add_line(letter, "");
	add_line(letter, list);
	array_each (item, &digest->items) {
		const char *id = item->worst.id;

		if (!(item->worst.profiles > 0) || !id || id[strspn(id, "0123456789_+")])
			continue;

		AUTO_FREE char *report = alloc_printf(INDENT "whorl report %s --job %s", place, id);

		add_line(letter, report);
		break;
	}
}

char *digest_body(const struct digest *digest, const char *folder)
{
	const struct digest_totals *totals = &digest->totals;
	struct letter letter = {0};
	const char *first = UTC_TEXT(digest->first_start_s), *last = UTC_TEXT(digest->last_end_s);
	int date = strlen("2031-05-17");
	AUTO_FREE char *period =
		strncmp(first, last, date) != 0
			? alloc_printf("From %.*s to %.*s", date, first, date, last)
			: alloc_printf("On %.*s", date, first);
	char *body = NULL;
	size_t size;

	say(&letter, "", "Hello %s,", digest->user);
	add_line(&letter, "");
	say(&letter, "",
	    "%s, %s of your jobs held %s core-hours and left %s of them idle (%s). A job that asks "
	    "only for what it uses tends to start sooner. Here is where there is most to gain.",
	    period, COUNT_TEXT(totals->jobs), HOURS_TEXT(totals->core_hours),
	    HOURS_TEXT(totals->idle_core_hours),
	    SHARE_TEXT(totals->idle_core_hours / totals->core_hours));
	array_each (item, &digest->items)
		add_item(&letter, item, item - digest->items.items + 1);
	add_commands(&letter, digest, folder);

	FILE *stream = alloc_checked(open_memstream(&body, &size));

	page_print(&letter.page, stream);
	fclose(stream);
	page_free(&letter.page);
	text_index_free(&letter.notes);
	return body;
}
