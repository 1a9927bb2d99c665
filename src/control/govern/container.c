#include "control/govern/container.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "control/decision.h"
#include "host/runtimes/table.h"

#define FIRST_PAUSE_S 0.25
#define LONGEST_SEARCH_PAUSE_S 4
#define LONGEST_PORT_PAUSE_S 60
#define QUOTA_CHECK_PAUSE_S 1
/* A reply ends after this pause. Later packets may be a server closing an idle connection. */
#define LONGEST_REPLY_PAUSE_S 1
/* The share of a deadline to plan for. The rest is a margin, in case the job needs more CPU. */
#define PLANNED_SHARE 0.9

struct governed_container *governed_new(struct governed_node *node,
					const struct container_config *settings)
{
	struct governed_container *container = alloc_zeroed(1, sizeof(*container));

	container->node = node;
	container->settings = settings;
	return container;
}

static void log_once(struct governed_container *container, const char *action,
		     const struct error *error)
{
	if (container->logged_error && !strcmp(container->logged_error, error->cause))
		return;
	text_set(&container->logged_error, error->cause);
	decision_log(container->node->undo->context, container->settings->name, action, NULL,
		     "%s%s%s", error->cause, *error->remedy ? ". " : "", error->remedy);
}

static char *find_container(const char *name, struct error *error)
{
	pid_t pid = runtime_find_container(name);
	AUTO_FREE char *directory = pid ? NULL : cgroup_find_container("", name, error);
	AUTO_FREE char *path = pid	   ? cgroup_cpu_path("", pid, error)
			       : directory ? cgroup_path_of("", directory)
					   : NULL;

	if (path && cgroup_cut_at_container(path))
		return TAKE(path);
	error_set(error, path ? "it has no cgroup of its own"
			      : "no running Docker or Podman container has that name or id");
	return NULL;
}

static char *find_cgroup(const char *name, struct error *error)
{
	AUTO_FREE char *directory = cgroup_resolve("", name, error);

	return directory ? cgroup_path_of("", directory) : NULL;
}

static bool is_separate(const char *path, const struct governed_node *node, struct error *error)
{
	AUTO_FREE char *own = cgroup_cpu_path("", process_self(), error);

	if (!strcmp(path, "/") || (own && text_path_is_within(own, path)))
		return error_set(error, "whorl itself runs in cgroup %s", path);
	array_each (other, &node->containers) {
		const char *taken = (*other)->cgroup.path;

		if (taken && (text_path_is_within(taken, path) || text_path_is_within(path, taken)))
			return error_set(error, "its cgroup overlaps that of %s",
					 (*other)->settings->name);
	}
	return true;
}

/* Without the lock, a second governor would record this one's quota as the original. */
static bool lock_cgroup(struct governed_container *container, struct error *error)
{
	const char *directory = container->cgroup.directories[HIERARCHY_CPU];

	container->lock = open(directory, O_RDONLY | O_CLOEXEC);
	if (!undo_is_active(container->node->undo) || !flock(container->lock, LOCK_EX | LOCK_NB))
		return true;
	if (container->lock < 0)
		error_system(error, "cannot open %s", directory);
	else
		error_set(error, "another governor controls its cgroup");
	close_descriptor(&container->lock);
	cpu_cgroup_close(&container->cgroup);
	return false;
}

static double reply_pause_s(const struct container_config *settings)
{
	return fmax(LONGEST_REPLY_PAUSE_S, settings->response_time);
}

static bool find(struct governed_container *container)
{
	const struct container_config *settings = container->settings;
	struct error error = {.cause = "its cgroup is not visible from here"};
	AUTO_FREE char *path = settings->container ? find_container(settings->container, &error)
						   : find_cgroup(settings->cgroup, &error);

	if (!path || !is_separate(path, container->node, &error) ||
	    !cpu_cgroup_open(&container->cgroup, "", path, &error) ||
	    !lock_cgroup(container, &error)) {
		log_once(container, "wait", &error);
		return false;
	}
	container->slot = settings->proxy
				  ? -1
				  : serving_watch(&container->node->serving,
						  container->cgroup.inode, reply_pause_s(settings));
	container->untimed =
		container->slot < 0 && !settings->proxy ? container->node->probe_error.cause : NULL;
	container->quota_cores = cpu_cgroup_quota_cores(&container->cgroup);
	container->started_s = NAN;
	container->scan_pause_s = 0;
	free(TAKE(container->logged_error));
	decision_log(container->node->undo->context, settings->name, "govern",
		     json_pack("{s:o}", "cgroup", json_text(path)), "it runs in cgroup %s", path);
	return true;
}

static const char *why_no_percentiles(const struct governed_container *container,
				      const struct sensor_period *period)
{
	if (container->untimed)
		return container->untimed;
	if (sensor_is_ambiguous(period, container->settings))
		return "requests overlap on its connections";
	return period->answers ? NULL : "it answered no request";
}

static double percentile(const struct governed_container *container,
			 const struct sensor_period *period, double share)
{
	return why_no_percentiles(container, period)
		       ? NAN
		       : responses_percentile(&period->responses, share);
}

static void log_summary(const struct governed_container *container)
{
	const struct sensor_period *whole = &container->sensor.whole;
	const char *why = why_no_percentiles(container, whole);
	double median_s = percentile(container, whole, 0.5),
	       high_s = percentile(container, whole, 0.95);

	if (!whole->seconds)
		return;

	double share = container->settings->percentile,
	       goal_s = percentile(container, whole, share);
	AUTO_FREE char *at_goal =
		share != 0.95 && !isnan(goal_s)
			? alloc_printf("; %g%% took at most %s", 100 * share, SECONDS_TEXT(goal_s))
			: NULL;
	AUTO_FREE char *responses =
		why ? alloc_printf("its response time is not known: %s", why)
		    : alloc_printf(
			      "%.0f responses, with a median of %s and a 95th percentile of %s%s",
			      whole->answers, SECONDS_TEXT(median_s), SECONDS_TEXT(high_s),
			      at_goal ?: "");

	decision_log(container->node->undo->context, container->settings->name, "summary",
		     json_pack("{s:o, s:o, s:o, s:s?, s:o, s:o, s:o, s:o}", "responses",
			       json_count(why ? NAN : whole->answers), "median_s",
			       json_figure(median_s), "p95_s", json_figure(high_s), "unavailable",
			       why, "cpu_s", json_figure(whole->used_s), "run_queue_wait_s",
			       json_figure(whole->waited_s), "pressure_s",
			       json_figure(whole->pressure_s), "throttled_s",
			       json_figure(whole->throttled_s)),
		     "in %s it used %s of CPU time; %s", SECONDS_TEXT(whole->seconds),
		     SECONDS_TEXT(whole->used_s), responses);
}

static void release(struct governed_container *container)
{
	if (!container->cgroup.path)
		return;
	log_summary(container);
	undo_restore(container->node->undo, container->cgroup.directories[HIERARCHY_CPU]);
	if (container->slot >= 0)
		serving_forget(&container->node->serving, container->slot);
	close_descriptor(&container->lock);
	cpu_cgroup_close(&container->cgroup);
	*container = (struct governed_container){container->node, container->settings,
						 .logged_error = container->logged_error};
}

void governed_configure(struct governed_container *container,
			const struct container_config *settings)
{
	/* The probes are given the reply pause only when they start to watch the cgroup. */
	if (reply_pause_s(settings) != reply_pause_s(container->settings))
		release(container);
	container->settings = settings;
	container->next_scan_s = container->scan_pause_s = 0;
	container->answers_at_scan = container->sensor.whole.answers;
}

void governed_free(struct governed_container *container)
{
	release(container);
	free(container->logged_error);
	free(container);
}

static void watch_ports(struct governed_container *container)
{
	pid_list pids = cpu_cgroup_pids(&container->cgroup);
	struct ports found = {0}, chosen = {0};
	bool is_multiplexed = container->settings->protocol == PROTOCOL_MULTIPLEXED;

	ports_find(&found, &pids);
	array_each (port, &found.list)
		if (!is_multiplexed && !found.has_virtual_machine &&
		    (!container->settings->port || port->number == container->settings->port))
			array_push(&chosen.list, *port);
	container->untimed = serving_set_ports(&container->node->serving, container->slot, &chosen)
				     ? NULL
			     : is_multiplexed		 ? "its protocol is multiplexed"
			     : found.has_virtual_machine ? "it is a virtual machine"
			     : chosen.list.count	 ? "another container has the same port"
			     : container->settings->port ? "it does not listen on that port"
							 : "it listens on no TCP port";
	array_free(&pids);
	array_free(&found.list);
	array_free(&chosen.list);
}

static const char *why_untimed(const struct governed_container *container)
{
	return container->untimed
		       ?: container->sensor.is_overlapping ? "requests overlap on its connections"
							   : NULL;
}

/*
 * Listing ports is expensive, so it is repeated only while the container uses CPU time and no
 * request is seen.
 */
static void scan(struct governed_container *container, double now_s)
{
	bool is_found = container->cgroup.path;

	if (now_s < container->next_scan_s || (is_found && !container->sample.used_cores))
		return;
	if ((is_found || find(container)) && container->slot >= 0 &&
	    (container->untimed || container->answers_at_scan == container->sensor.whole.answers))
		watch_ports(container);
	container->answers_at_scan = container->sensor.whole.answers;
	container->scan_pause_s =
		fmin(fmax(2 * container->scan_pause_s, FIRST_PAUSE_S),
		     container->cgroup.path ? LONGEST_PORT_PAUSE_S : LONGEST_SEARCH_PAUSE_S);
	container->next_scan_s = now_s + container->scan_pause_s;
}

/* A deadline counts from the start of the oldest process. */
static void find_start(struct governed_container *container, double now_s)
{
	pid_list pids = cpu_cgroup_pids(&container->cgroup);
	double since_boot_s =
		seconds(container->node->undo->context->read_clock_ns(CLOCK_BOOTTIME));
	struct task_stat stat;

	if (!pids.count) {
		container->started_s = NAN;
		container->used_before_s = container->sensor.last.cpu.used_s;
	}
	array_each (pid, &pids)
		if (process_stat(*pid, *pid, &stat))
			container->started_s =
				fmin(container->started_s,
				     now_s - (since_boot_s - seconds(stat.start_ns)));
	array_free(&pids);
}

static double work_left_s(const struct governed_container *container)
{
	return container->settings->cpu_time -
	       (container->sensor.last.cpu.used_s - container->used_before_s);
}

static void pace(struct governed_container *container, double now_s)
{
	const struct container_config *settings = container->settings;

	if (isnan(container->started_s) || !container->sample.used_cores)
		find_start(container, now_s);
	controller_pace(&container->controller, &container->sample, work_left_s(container),
			container->started_s + PLANNED_SHARE * settings->deadline - now_s -
				settings->off_cpu_s * work_left_s(container) / settings->cpu_time);
}

static void count_violations(struct governed_container *container)
{
	const struct control_sample *sample = &container->sample;
	bool is_paced = !isnan(container->settings->deadline);
	bool may_grow = is_paced || container->quota_cores < container->settings->max_cores;

	if (isnan(sample->ratio)) {
		/* A server that no longer gets requests is not missing its goal. */
		container->unfixable_violations *= container->sensor.evaluated.seconds > 0;
		return;
	}
	container->checks += !is_paced;
	container->violations += !is_paced && sample->ratio > 1;
	container->unfixable_violations = sample->ratio > 1 && !(sample->was_throttled && may_grow)
						  ? container->unfixable_violations + 1
						  : 0;
}

static const struct served *served_of(const struct governed_container *container)
{
	if (container->settings->proxy)
		return &container->settings->proxy->served;
	return container->slot >= 0 ? &container->node->serving.servers[container->slot] : NULL;
}

bool governed_is_overrun(const struct governed_container *container, double now_s)
{
	return container->sample.goal_s > 0 && !container->is_yielding &&
	       container->controller.wanted_cores < container->settings->max_cores &&
	       controller_is_overrun(
		       &container->controller,
		       served_of(container)->begun - container->sensor.served.begun,
		       fmax(now_s - container->sensor.last.time_s, container->sample.goal_s),
		       container->quota_cores);
}

/* Under a steady load whorl writes no quota, so it must look for someone else's change. */
static void check_quota(struct governed_container *container, double now_s)
{
	if (!undo_is_active(container->node->undo) ||
	    (now_s < container->next_check_s && !container->is_overwritten))
		return;
	container->next_check_s = now_s + QUOTA_CHECK_PAUSE_S;
	container->quota_cores = cpu_cgroup_quota_cores(&container->cgroup);
	container->is_overwritten = undo_is_overwritten(
		container->node->undo, setting_for_quota(&container->cgroup, INFINITY));
	container->is_yielding &= container->is_overwritten;
}

bool governed_observe(struct governed_container *container, double now_s)
{
	const struct container_config *settings = container->settings;
	const char *was_untimed = why_untimed(container);

	scan(container, now_s);
	if (!container->cgroup.path)
		return false;

	struct sensor_reading reading = {
		.time_s = control_now_s(container->node->undo->context),
		.served = served_of(container),
		.has_waits = container->slot >= 0,
		.has_responses = !container->untimed,
	};

	if (!cpu_cgroup_read(&container->cgroup, &reading.cpu)) {
		decision_log(container->node->undo->context, settings->name, "gone", NULL,
			     "its cgroup has been removed");
		release(container);
		return false;
	}
	check_quota(container, now_s);

	bool has_sample = sensor_update(&container->sensor, settings, &reading, &container->sample);
	const char *untimed = why_untimed(container);

	if (untimed != was_untimed && !isnan(settings->response_time))
		decision_log(
			container->node->undo->context, settings->name, "sense", NULL, "%s%s",
			untimed ? "its response time cannot be measured, so its goal is `wait`: "
				: "its response time is being measured",
			untimed ?: "");
	if (!has_sample)
		return false;
	container->controller.min_cores = settings->min_cores;
	container->controller.max_cores = settings->max_cores;
	if (isnan(settings->deadline))
		controller_step(&container->controller, &container->sample, container->quota_cores);
	else
		pace(container, now_s);
	count_violations(container);
	return true;
}

static char *describe_goal(const struct governed_container *container)
{
	const struct container_config *settings = container->settings;
	double measure = container->sensor.measure;

	if (!isnan(settings->deadline) && isnan(container->started_s))
		return alloc_string("the job is not running");
	if (!isnan(settings->deadline))
		return alloc_printf("it needs %s more of CPU time, and has %s until its deadline",
				    SECONDS_TEXT(fmax(work_left_s(container), 0)),
				    SECONDS_TEXT(fmax(container->started_s + settings->deadline -
							      container->sensor.last.time_s,
						      0)));
	if (isnan(measure))
		return alloc_string("no request has been timed yet");
	if (isnan(container->sample.goal_s))
		return alloc_printf("it waited for a CPU %s of the time, against a goal of %s",
				    SHARE_TEXT(measure), SHARE_TEXT(settings->wait));
	return alloc_printf("%g%% of responses took up to %s, against a goal of %s",
			    settings->percentile * 100, SECONDS_TEXT(measure),
			    SECONDS_TEXT(settings->response_time));
}

void governed_set_quota(struct governed_container *container, double cores)
{
	const struct controller *controller = &container->controller;
	double found_cores = cpu_cgroup_quota_cores(&container->cgroup);
	struct error error;
	enum change_outcome outcome =
		undo_change(container->node->undo, setting_for_quota(&container->cgroup, cores),
			    EXISTING_LIMIT_REPLACED, &error);

	if (outcome == CHANGE_YIELDED && !container->is_yielding)
		decision_log(container->node->undo->context, container->settings->name, "yield",
			     json_pack("{s:o}", "cores", json_figure(found_cores)),
			     "someone else set its quota to %.2f cores, so whorl leaves it alone "
			     "until they lift it or restore the original",
			     found_cores);
	container->is_yielding = container->is_overwritten = outcome == CHANGE_YIELDED;
	if (outcome == CHANGE_YIELDED)
		container->quota_cores = found_cores;
	else if (outcome == CHANGE_FAILED)
		log_once(container, "error", &error);
	if (outcome != CHANGE_MADE)
		return;

	AUTO_FREE char *goal = describe_goal(container),
		       *cut = alloc_printf("; it needs %.2f cores, but the node is full",
					   controller->wanted_cores);

	container->quota_cores = cores;
	container->changes++;
	decision_log(container->node->undo->context, container->settings->name, "quota",
		     json_pack("{s:o, s:o, s:o}", "cores", json_figure(cores), "wanted_cores",
			       json_figure(controller->wanted_cores), "load_cores",
			       json_figure(controller->load_cores)),
		     "%.2f cores for a load of %.2f; %s%s", cores, controller->load_cores, goal,
		     cores < controller->wanted_cores ? cut : "");
}

void governed_add_metrics(const struct governed_container *container, struct metric_set *set)
{
	const struct sensor *sensor = &container->sensor;
	const struct sensor_period *recent = &sensor->recent[!sensor->recent[0].seconds],
				   *whole = &sensor->whole;
	AUTO_FREE char *name = text_reversible(container->settings->name);
	const struct metric_row rows[] = {
		{{"running", "Whether the container is running and governed.", 1},
		 !!container->cgroup.path},
		{{"quota_cores", "The container's CPU quota.", 1}, container->quota_cores},
		{{"wanted_cores", "The quota that the container needs to meet its goal.", 1},
		 container->controller.wanted_cores},
		{{"goal_seconds", "The goal for the response time.", 1},
		 container->settings->response_time},
		{{"response_median_seconds",
		  "The median response time in the last complete 10 s window.", 1},
		 percentile(container, recent, 0.5)},
		{{"response_p95_seconds",
		  "The 95th percentile of the response time in that window.", 1},
		 percentile(container, recent, 0.95)},
		{{"responses_total", "Requests that the container answered.", 1},
		 why_untimed(container) ? NAN : whole->answers},
		{{"cpu_seconds_total", "CPU time that the container used.", 1}, whole->used_s},
		{{"run_queue_wait_seconds_total",
		  "Run-queue wait of its threads, including throttling.", 1},
		 whole->waited_s},
		{{"pressure_seconds_total", "Time in which some thread waited for a CPU.", 1},
		 whole->pressure_s},
		{{"throttled_seconds_total",
		  "The length of the periods in which it ran out of quota.", 1},
		 whole->throttled_s},
		{{"verdicts_total", "Periods in which the goal was checked.", 1},
		 container->checks},
		{{"violations_total", "Periods in which the goal was missed.", 1},
		 container->violations},
		{{"quota_changes_total", "How often its quota was changed.", 1},
		 container->changes},
	};

	metrics_add_rows(set, "govern", rows, whole->seconds ? COUNT_OF(rows) : 1,
			 METRIC_LABELS("container", name));
}
